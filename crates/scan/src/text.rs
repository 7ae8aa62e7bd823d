//! A chunk as text: which of its records are valid UTF-8, and on which lines they stand.

use std::borrow::Cow;
use std::sync::Arc;

use memchr::{memchr_iter, memmem};

use crate::error::escape_invalid;
use crate::formats::{Body, Layout};
use crate::rows::{Fault, Rows};
use crate::{BadLine, Chunk};

pub(crate) const NOT_UTF8: &str = "the text is not UTF-8; if the file has another encoding, name it with --encoding";

pub(crate) struct Text<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub layout: &'a Arc<Layout>,
    chunk: &'a Chunk,
    is_all_valid: bool,
}

impl<'a> Text<'a> {
    /// `None` for a chunk that was never filled.
    pub fn new(chunk: &'a Chunk) -> Option<Text<'a>> {
        let mut text = Text { bytes: chunk.text().into(), layout: chunk.layout.as_ref()?, chunk, is_all_valid: true };
        match text.check(chunk.text()) {
            // Percent escapes are how that format writes other bytes anyway.
            Err(_) if text.layout.0 == Body::Pagecounts && !chunk.marks_undecodable => {
                text.bytes = escape_invalid(chunk.text(), "%").into_bytes().into();
            }
            verdict => text.is_all_valid = verdict.is_ok(),
        }
        Some(text)
    }

    pub fn line_count(&self) -> u64 {
        self.chunk.lines().end - self.chunk.lines().start
    }

    pub fn field_ends(&self) -> &[u32] {
        &self.chunk.field_ends
    }

    fn check(&self, bytes: &[u8]) -> Result<(), &'static str> {
        if self.chunk.marks_undecodable && memmem::find(bytes, "\u{fffd}".as_bytes()).is_some() {
            return Err("the text is not valid in the encoding that --encoding names");
        }
        simdutf8::basic::from_utf8(bytes).map(drop).map_err(|_| NOT_UTF8)
    }

    /// The indices of the rows that are valid text. The others become faults.
    pub fn valid_rows(&self, rows: &mut Rows) -> Vec<u32> {
        let mut valid: Vec<u32> = (0..rows.records.len() as u32).collect();
        if !self.is_all_valid {
            valid.retain(|&row| {
                let record = rows.record(row as usize);
                self.check(&self.bytes[record.clone()]).map_err(|reason| rows.reject(record, reason)).is_ok()
            });
        }
        valid
    }

    /// The line of each of the rising `positions`.
    pub fn lines(&self, positions: impl ExactSizeIterator<Item = usize>) -> impl ExactSizeIterator<Item = u64> {
        let (mut counted, mut line) = (0, self.chunk.lines_before + 1);
        positions.map(move |position| {
            line += memchr_iter(self.layout.line_mark(), &self.bytes[counted..position]).count() as u64;
            counted = position;
            line
        })
    }

    /// A number that rises with `position` through the file, though escaping may triple a chunk's length.
    pub fn order(&self, position: usize) -> u64 {
        3 * self.chunk.offset + position as u64
    }

    /// The first `most` of the chunk's bad lines, from `faults` in order.
    pub fn bad_lines(&self, faults: Vec<Fault>, most: usize) -> Vec<BadLine> {
        let mark = self.layout.line_mark();
        let show = |bytes: &[u8]| escape_invalid(bytes, "\\x").replace(char::from(mark), "\n");
        let lines = self.lines(faults.iter().map(|fault| fault.record.start));
        let bad = faults.iter().zip(lines).map(|(fault, line)| BadLine {
            line,
            reason: fault.reason.to_string(),
            text: show(&self.bytes[fault.record.clone()]),
        });
        let cut_off = self.chunk.cut_off.iter().map(|rest| {
            let blanks = rest.len() - rest.trim_ascii_start().len();
            let line = self.lines([self.bytes.len()].into_iter()).sum::<u64>()
                + memchr_iter(mark, &rest[..blanks]).count() as u64;
            BadLine { line, reason: "the file is cut off here".into(), text: show(&rest[blanks..]) }
        });
        bad.chain(cut_off).take(most).collect()
    }
}
