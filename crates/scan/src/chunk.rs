//! Cuts a stream into chunks of whole records, which can then be parsed on any thread.
//!
//! A plain file with one record a line can also be read in pieces. A piece owns the lines that *start* in its
//! range: of `ab\ncd\nef\n`, the piece `0..4` reads `ab` and `cd`, and the piece `4..9` reads `ef`.

use std::ops::Range;
use std::sync::Arc;

use memchr::memchr;

use crate::codec::Bytes;
use crate::formats::{Body, Layout};
use crate::stream::Stream;
use crate::{Error, MAX_RECORD, simd};

/// Whole records. Reuse one: its buffer stays in the cache, and fresh pages are dear.
#[derive(Default)]
pub struct Chunk {
    /// Only the first `len` bytes count; if there are any, the last is a line feed.
    buffer: Vec<u8>,
    len: usize,
    /// In delimited text, where each field ends, if that was found in cutting the chunk. Else empty.
    pub(crate) field_ends: Vec<u32>,
    pub(crate) layout: Option<Arc<Layout>>,
    /// Where the chunk starts in the file's text.
    pub offset: u64,
    /// In a file's first chunk, how many lines of text above the header were passed over.
    pub title_lines: usize,
    /// How many lines of the file, or of the piece, come before it.
    pub(crate) lines_before: u64,
    lines_through: u64,
    /// The broken record after this chunk, if the file is cut off there.
    pub(crate) cut_off: Option<Vec<u8>>,
    /// U+FFFD stands for bytes that the stated encoding lacks.
    pub(crate) marks_undecodable: bool,
}

impl Chunk {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// Its lines, counted from 0 at the start of the file, or of the piece.
    pub fn lines(&self) -> Range<u64> {
        self.lines_before..self.lines_through
    }

    /// Whether one of its records might hold a line break. A piece of delimited text that has no such chunk, and
    /// starts with a record, also ends with one.
    pub fn has_quotes(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| matches!(layout.0, Body::Delimited(_)))
            && memchr(b'"', self.text()).is_some()
    }
}

/// The chunks of one file, or of a piece of it.
pub struct Chunks {
    /// Its head is what was read past the last chunk.
    stream: Stream,
    layout: Arc<Layout>,
    offset: u64,
    /// No line that starts here or later is ours.
    end: u64,
    pub(crate) lines: u64,
    pub(crate) title_lines: usize,
    /// Offsets in the text are offsets in the file.
    pub(crate) is_plain: bool,
    pub(crate) marks_undecodable: bool,
}

impl Chunks {
    pub(crate) fn new(stream: Stream, layout: Arc<Layout>, offset: u64) -> Chunks {
        Chunks {
            stream,
            layout,
            offset,
            end: u64::MAX,
            lines: 0,
            title_lines: 0,
            is_plain: true,
            marks_undecodable: false,
        }
    }

    /// A piece of a plain file, other than its first. `bytes` must start one byte before `range`.
    pub fn piece(bytes: Bytes, layout: Arc<Layout>, range: Range<u64>) -> Result<Chunks, Error> {
        let (mut stream, mut offset) = (Stream::new(bytes)?, range.start - 1);
        loop {
            let feed = memchr(b'\n', &stream.head);
            offset += stream.head.drain(..feed.map_or(stream.head.len(), |feed| feed + 1)).len() as u64;
            if feed.is_some() || stream.is_exhausted() || offset >= range.end {
                return Ok(Chunks::new(stream, layout, offset).until(range.end));
            }
            stream.read_ahead(64 << 10)?;
        }
    }

    /// Makes this the piece that ends at `end`.
    pub fn until(self, end: u64) -> Chunks {
        Chunks { end, ..self }
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// Whether a piece can start at any byte, though in delimited text it might start inside quotes.
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Whether pieces of the file give exactly its records.
    pub fn is_splittable(&self) -> bool {
        self.is_plain && !matches!(self.layout.0, Body::Delimited(_))
    }

    /// How many lines have been read.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    pub fn is_finished(&self) -> bool {
        self.offset >= self.end
    }

    /// Fills `chunk` with about `size` bytes, or with one longer record. Returns false at the end.
    /// A file with a header and no rows still gives a chunk, which carries its layout.
    pub fn read(&mut self, chunk: &mut Chunk, size: usize) -> Result<bool, Error> {
        if self.is_finished() {
            return Ok(false);
        }
        let ours = usize::try_from(self.end - self.offset).unwrap_or(usize::MAX);
        let (mut filled, mut wanted) = (0, size.max(1));
        let whole = loop {
            if chunk.buffer.len() <= wanted {
                chunk.buffer.resize(wanted + 1, 0);
            }
            let ahead = self.stream.head.len().min(wanted - filled);
            chunk.buffer[filled..filled + ahead].copy_from_slice(self.stream.head.drain(..ahead).as_slice());
            filled += ahead;
            filled += self.stream.fill(&mut chunk.buffer[filled..wanted]).map_err(|error| self.locate(error))?;
            chunk.field_ends.clear();
            let text = &chunk.buffer[..filled];
            if let Some(feed) = text.get(ours - 1..).and_then(|rest| memchr(b'\n', rest)) {
                break ours + feed;
            }
            if self.stream.is_exhausted() && self.stream.head.is_empty() {
                self.end = self.offset;
                if self.stream.is_cut_off {
                    break self.layout.whole_records(text, &mut chunk.field_ends).unwrap_or(0);
                }
                if text.last().is_some_and(|&last| last != b'\n') {
                    chunk.buffer[filled] = b'\n';
                    filled += 1;
                }
                break filled;
            }
            if let Some(whole) = self.layout.whole_records(text, &mut chunk.field_ends) {
                break whole;
            }
            if filled > MAX_RECORD {
                // A quote that is never closed makes its own line bad, and no more.
                let cause = format!("a line is longer than {} MiB", MAX_RECORD >> 20);
                let too_long =
                    || self.locate(Error::refused(cause, "check that this is a log, with one record a line"));
                break memchr(b'\n', text).ok_or_else(too_long)? + 1;
            }
            wanted = (2 * wanted).min(MAX_RECORD + 1);
        };
        let rest = &chunk.buffer[whole..filled];
        chunk.cut_off = (self.is_finished() && self.stream.is_cut_off).then(|| rest.to_vec());
        self.stream.head.splice(..0, rest.iter().copied());
        (chunk.len, chunk.offset, chunk.lines_before) = (whole, self.offset, self.lines);
        (chunk.layout, chunk.marks_undecodable) = (Some(self.layout.clone()), self.marks_undecodable);
        chunk.title_lines = std::mem::take(&mut self.title_lines);
        self.offset += whole as u64;
        self.lines += simd::count(chunk.text(), self.layout.line_mark());
        chunk.lines_through = self.lines;
        Ok(true)
    }

    fn locate(&self, error: Error) -> Error {
        match error {
            Error::Refused { cause, hint, .. } => Error::Refused { cause, hint, line: Some(self.lines + 1) },
            error => error,
        }
    }
}
