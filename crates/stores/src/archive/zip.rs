//! Zip: each member is packed alone and decodes fast, so it is decoded anew whenever it is opened.

use std::io::Read;
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use zip::read::{ZipArchiveMetadata, ZipReadOptions};
use zip::result::ZipError;

use super::container::Container;
use super::{Contents, Entry, damaged, unsupported};
use crate::chunks::{self, Chunks};
use crate::{Error, Reader, sync};

const PIECE: u64 = 256 << 10;
const PIECES_AHEAD: usize = 4;
/// Enough for the header before a member, with its name.
const HEADER_ROOM: u64 = 1024;

type Message = Result<Option<Bytes>, Error>;

#[derive(Clone)]
pub(super) struct Zip {
    container: Container,
    directory: Arc<ZipArchiveMetadata>,
}

fn failure(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => damaged(&error),
        ZipError::CompressionMethodNotSupported(method) => unsupported(&format!("zip compression method {method}")),
        ZipError::UnsupportedArchive(what) => unsupported(&format!("this kind of zip file ({what})")),
        error => damaged(&error),
    }
}

pub(super) fn read(container: Container) -> Result<(Vec<Entry>, Contents), Error> {
    let directory = zip::ZipArchive::new(container.cursor(0)).map_err(failure)?.metadata();
    let mut entries = Vec::new();
    for index in 0..directory.len() {
        let item = directory.entry(index).map_err(failure)?;
        if item.is_file() {
            // Some Windows tools write their own separator.
            entries.push(Entry::new(&item.name().map_err(failure)?.replace('\\', "/"), item.size(), index as u64));
        }
    }
    Ok((entries, Contents::Zip(Zip { container, directory })))
}

impl Zip {
    /// Decodes on a thread of its own, which overlaps with parsing.
    pub(super) fn open(&self, name: &str, entry: &Entry) -> Result<Reader, Error> {
        let (sender, receiver) = mpsc::sync_channel(PIECES_AHEAD);
        let (archive, index) = (self.clone(), entry.locator as usize);
        sync::spawn("zip", move || drop(sender.send(archive.decode(index, &sender).map(|()| None))))?;
        Ok(chunks::reader(name, receiver))
    }

    fn decode(&self, index: usize, sender: &mpsc::SyncSender<Message>) -> Result<(), Error> {
        let item = self.directory.entry(index).map_err(failure)?;
        if item.encrypted() {
            return Err(unsupported("an encrypted member"));
        }
        let end = item.header_start().saturating_add(HEADER_ROOM).saturating_add(item.compressed_size());
        let (mut cursor, piece_size) = (self.container.cursor(end), item.size().min(PIECE));
        // This reader checks the CRC at its end.
        let mut member = item.with_reader(&mut cursor, ZipReadOptions::new()).map_err(failure)?;
        loop {
            let mut piece = Vec::with_capacity(piece_size as usize);
            member.by_ref().take(PIECE).read_to_end(&mut piece).map_err(|error| damaged(&error))?;
            if piece.is_empty() || sender.send(Ok(Some(piece.into()))).is_err() {
                return Ok(());
            }
        }
    }
}

impl Chunks for mpsc::Receiver<Message> {
    fn next(&mut self) -> Message {
        self.recv().unwrap_or_else(|_| Err(Error::new("decoding failed")))
    }
}
