//! A blocking reader over bytes that come in pieces.

use std::io::{self, Read};

use bytes::{Buf, Bytes};

use crate::{Error, Reader};

pub(crate) trait Chunks: Send + 'static {
    /// The next piece, or `None` at the true end.
    fn next(&mut self) -> Result<Option<Bytes>, Error>;
}

pub(crate) fn reader(name: &str, chunks: impl Chunks) -> Reader {
    Box::new(ChunkReader { name: name.into(), chunks, current: Bytes::new(), end: None })
}

struct ChunkReader<C> {
    name: String,
    chunks: C,
    current: Bytes,
    /// Kept, so that reading on after an error never looks like the end of the file.
    end: Option<Result<(), Error>>,
}

impl<C: Chunks> Read for ChunkReader<C> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            if let Some(end) = &self.end {
                return end.clone().map(|()| 0).map_err(|error| error.at(&self.name).into());
            }
            match self.chunks.next() {
                Ok(Some(chunk)) => self.current = chunk,
                end => self.end = Some(end.map(drop)),
            }
        }
        let count = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}
