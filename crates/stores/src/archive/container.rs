//! The bytes of an archive, at any offset. Nothing stays open between reads of it.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use crate::local::LocalFile;
use crate::object::Place;
use crate::remote::{Network, RemoteFile};
use crate::spool::Spool;
use crate::{Error, Object, Reader, Stores};

/// What is fetched at a new offset where the caller does not know how far it will read.
const FIRST_FETCH: u64 = 64 << 10;
/// Up to here, reading on is cheaper than opening again.
const MAX_SKIP: u64 = 64 << 10;

#[derive(Clone)]
pub(super) struct Container {
    name: Arc<str>,
    source: Source,
}

#[derive(Clone)]
enum Source {
    File(LocalFile),
    Remote(Arc<Network>, RemoteFile, u64),
    Spool(Spool),
}

impl Container {
    pub(super) fn of(stores: &Stores, object: &Object) -> Result<Container, Error> {
        let source = match (&object.place, object.size()) {
            (Place::File(file), _) => Source::File(file.clone()),
            (Place::Remote(file), Some(size)) => Source::Remote(stores.network()?, file.clone(), size),
            _ => Source::Spool(stores.spool(object)?),
        };
        Ok(Container { name: object.name().into(), source })
    }

    pub(super) fn spooled(name: &str, spool: Spool) -> Container {
        Container { name: name.into(), source: Source::Spool(spool) }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn size(&self) -> Result<u64, Error> {
        match &self.source {
            Source::File(file) => Ok(file.size),
            Source::Remote(_, _, size) => Ok(*size),
            Source::Spool(spool) => spool.size(),
        }
    }

    /// Reads from `part.start`, and past `part.end` if need be.
    pub(super) fn open(&self, part: Range<u64>) -> Result<Reader, Error> {
        match &self.source {
            Source::File(file) => file.open(&self.name, part.start),
            Source::Remote(network, file, _) => Arc::clone(network).open(&self.name, file, part),
            Source::Spool(spool) => Ok(spool.read_from(part.start)),
        }
    }

    /// A cursor for a caller that expects to read up to `expected_end`.
    pub(super) fn cursor(&self, expected_end: u64) -> Cursor {
        Cursor { container: self.clone(), expected_end, position: 0, open: None }
    }
}

/// Seeking is free: the next read skips ahead or opens the container again.
pub(super) struct Cursor {
    container: Container,
    expected_end: u64,
    position: u64,
    /// A reader, and where it stands.
    open: Option<(BufReader<Reader>, u64)>,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.position;
        let mut reader = match self.open.take() {
            Some((reader, at)) if at == position => reader,
            Some((mut reader, at)) if at < position && position - at <= MAX_SKIP => {
                io::copy(&mut reader.by_ref().take(position - at), &mut io::sink())?;
                reader
            }
            _ => {
                let end =
                    if self.expected_end > position { self.expected_end } else { position.saturating_add(FIRST_FETCH) };
                BufReader::with_capacity(32 << 10, self.container.open(position..end)?)
            }
        };
        let count = reader.read(buffer)?;
        self.position += count as u64;
        self.open = Some((reader, self.position));
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.container.size()?.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| io::Error::other("an offset lies outside the file"))?;
        Ok(self.position)
    }
}
