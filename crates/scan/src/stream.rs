//! A stream of bytes whose start can be looked at, and whose failures are told apart: a source that
//! fails, data that is cut off, and data that is damaged.

use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::{Arc, Mutex, PoisonError};

use crate::Error;
use crate::codec::Bytes;

/// The layout is judged from this much text, or from more if that holds only a few lines.
const HEAD: usize = 32 << 10;
const LONGEST_HEAD: usize = 4 << 20;

/// A failure of the source. Codecs rewrap the errors that pass through them, so it is kept aside.
type Failure = Arc<Mutex<Option<io::Error>>>;

struct Watched(Bytes, Failure);

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::Interrupted => error,
            _ => {
                *self.1.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
                ErrorKind::Other.into()
            }
        })
    }
}

struct CutOff;

impl Read for CutOff {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(ErrorKind::UnexpectedEof.into())
    }
}

/// Bytes that have been read ahead, and the rest.
pub(crate) struct Stream {
    pub head: Vec<u8>,
    /// `None` once it has ended.
    rest: Option<Bytes>,
    /// It ended before it should have.
    pub is_cut_off: bool,
    failure: Failure,
}

impl Stream {
    pub fn new(bytes: Bytes) -> Result<Stream, Error> {
        let failure = Failure::default();
        Stream::watched(Box::new(Watched(bytes, failure.clone())), failure)
    }

    fn watched(rest: Bytes, failure: Failure) -> Result<Stream, Error> {
        let mut stream = Stream { head: Vec::new(), rest: Some(rest), is_cut_off: false, failure };
        stream.read_ahead(HEAD).map(|()| stream)
    }

    pub fn is_exhausted(&self) -> bool {
        self.rest.is_none()
    }

    /// Fills `buffer` from what follows the head, unless the stream ends first.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        let mut filled = 0;
        while let (Some(rest), true) = (&mut self.rest, filled < buffer.len()) {
            match rest.read(&mut buffer[filled..]) {
                Ok(0) => self.rest = None,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => match self.failure.lock().ok().and_then(|mut slot| slot.take()) {
                    Some(failure) => return Err(Error::Fetch(failure)),
                    None if error.kind() == ErrorKind::UnexpectedEof => (self.rest, self.is_cut_off) = (None, true),
                    None => return Err(damaged(error)),
                },
            }
        }
        Ok(filled)
    }

    pub fn read_ahead(&mut self, more: usize) -> Result<(), Error> {
        let mut head = std::mem::take(&mut self.head);
        let known = head.len();
        head.resize(known + more, 0);
        let count = self.fill(&mut head[known..])?;
        head.truncate(known + count);
        self.head = head;
        Ok(())
    }

    pub fn lengthen_head(&mut self) -> Result<(), Error> {
        let has_few_lines = |head: &[u8]| memchr::memchr2_iter(b'\n', b'\r', head).nth(8).is_none();
        while !self.is_exhausted() && self.head.len() < LONGEST_HEAD && has_few_lines(&self.head) {
            self.read_ahead(self.head.len())?;
        }
        Ok(())
    }

    /// The same bytes after `stage`, such as a codec.
    pub fn through(self, stage: impl FnOnce(Bytes) -> io::Result<Bytes>) -> Result<Stream, Error> {
        let end: Bytes = if self.is_cut_off { Box::new(CutOff) } else { Box::new(io::empty()) };
        let whole = Cursor::new(self.head).chain(self.rest.unwrap_or(end));
        Stream::watched(stage(Box::new(whole)).map_err(damaged)?, self.failure)
    }
}

/// Not a bad line: by the time a checksum fails, wrong lines may already have been counted.
fn damaged(error: io::Error) -> Error {
    Error::refused(format!("the compressed data is damaged: {error}"), "fetch the file again, or leave it out")
}
