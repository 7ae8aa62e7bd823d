//! The bytes of a partition, as checked text in whole lines.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use headrig_scan::Bytes;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::json;

/// Small enough to stay in the processor's cache between being read and being parsed.
const CHUNK: usize = 256 << 10;

#[derive(FromPyObject)]
enum Place {
    Fetched(PyBackedBytes),
    Local(PathBuf),
}

/// Where a file's bytes are, and whether they are gzip. Dask knows that from the name, so the content has no say.
#[derive(FromPyObject)]
pub(crate) struct Source(Place, bool);

impl Source {
    fn open(self) -> Option<Bytes> {
        let mut bytes: Bytes = match self.0 {
            Place::Fetched(bytes) => Box::new(Cursor::new(bytes)),
            // What is taken from a pipe could not be read again by Dask.
            Place::Local(path) => Box::new(path.is_file().then(|| File::open(path))?.ok()?),
        };
        if !self.1 {
            return Some(bytes);
        }
        let mut magic = [0; 2];
        bytes.read_exact(&mut magic).ok().filter(|()| magic == [0x1f, 0x8b])?;
        headrig_scan::unpack(Box::new(Cursor::new(magic).chain(bytes))).ok()
    }

    /// Gives `take` all the text, in pieces that end where a line does.
    pub fn each_chunk(self, mut take: impl FnMut(&str) -> Option<()>) -> Option<()> {
        let (mut bytes, mut buffer, mut filled) = (self.open()?, vec![0; CHUNK], 0);
        loop {
            if filled == buffer.len() {
                buffer.resize(2 * filled, 0);
            }
            let count = match bytes.read(&mut buffer[filled..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.ok()?,
            };
            let last_line_end = memchr::memrchr(b'\n', &buffer[filled..filled + count]).map(|at| filled + at + 1);
            filled += count;
            if let Some(whole) = last_line_end.or((count == 0).then_some(filled)) {
                take(simdutf8::basic::from_utf8(&buffer[..whole]).ok()?)?;
                buffer.copy_within(whole..filled, 0);
                filled -= whole;
            }
            if count == 0 {
                return Some(());
            }
        }
    }
}

/// Calls `parse` at the first value of each line. It returns the end of that value, and nothing else may follow.
#[inline]
pub(super) fn each_line(sources: Vec<Source>, mut parse: impl FnMut(&str, usize) -> Option<usize>) -> Option<()> {
    let mut parse_lines = |text: &str| {
        let mut at = 0;
        while at < text.len() {
            at = json::line(text, at, |start| parse(text, start))?;
        }
        Some(())
    };
    sources.into_iter().try_for_each(|source| source.each_chunk(&mut parse_lines))
}
