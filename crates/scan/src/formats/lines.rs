//! What the formats with one record a line and fixed columns share, and plain text, the simplest of them.

use std::ops::Range;

use super::Slots;
use crate::rows::{Cell, Rows};
use crate::simd;
use crate::text::Text;

pub(crate) trait LineFormat: Send {
    /// A byte whose positions in a line are handed to `split`.
    const MARK: u8 = b'\n';

    /// Sets every one of `fields` from `text[line]`, which is not blank, or says what is wrong with it.
    fn split(
        &mut self,
        text: &[u8],
        line: Range<usize>,
        marks: &[u32],
        fields: &mut [Cell],
    ) -> Result<(), &'static str>;

    /// Work on a field that is done only if it is wanted.
    #[inline(always)]
    fn finish(_text: &[u8], field: Cell) -> Cell {
        field
    }
}

/// Whether `format` reads more than half of the lines in `head`.
pub(crate) fn reads_most<F: LineFormat>(mut format: F, width: usize, head: &[u8]) -> bool {
    let (mut marks, mut fields) = (Vec::new(), vec![Cell::ABSENT; width]);
    let votes = super::first_lines(head).map(|line| {
        simd::positions(line, [F::MARK; 3], &mut marks);
        if format.split(line, 0..line.len(), &marks, &mut fields).is_ok() { 1 } else { -1 }
    });
    votes.sum::<i32>() > 0
}

pub(crate) struct WholeLine;

impl LineFormat for WholeLine {
    fn split(&mut self, _: &[u8], line: Range<usize>, _: &[u32], fields: &mut [Cell]) -> Result<(), &'static str> {
        fields[0] = Cell::bare(line);
        Ok(())
    }
}

pub(crate) struct Splitter<F> {
    format: F,
    slots: Slots,
    tape: Vec<u32>,
    /// The tape index of the first mark of the next line.
    next: usize,
}

impl<F> Splitter<F> {
    pub fn new(format: F, slots: Slots) -> Self {
        Splitter { format, slots, tape: Vec::new(), next: 0 }
    }
}

impl<F: LineFormat> super::Splitter for Splitter<F> {
    fn start(&mut self, chunk: &Text) {
        simd::positions(&chunk.bytes, [F::MARK, b'\n', b'\n'], &mut self.tape);
        self.next = 0;
    }

    fn fill(&mut self, text: &[u8], rows: &mut Rows) -> bool {
        let width = self.slots.width();
        let mut start = self.next.checked_sub(1).map_or(0, |last| self.tape[last] as usize + 1);
        let mut rest = &self.tape[self.next..];
        while !rows.is_full()
            && let Some(count) = rest.iter().position(|&at| text[at as usize] == b'\n')
        {
            let feed = rest[count] as usize;
            let end = feed - usize::from(feed > start && text[feed - 1] == b'\r');
            if text[start] > b' ' || !text[start..end].iter().all(u8::is_ascii_whitespace) {
                match self.format.split(text, start..end, &rest[..count], &mut self.slots.fields[..width]) {
                    Ok(()) => self.slots.accept(start..end, rows, |cell| F::finish(text, cell)),
                    Err(reason) => rows.reject(start..end, reason),
                }
            }
            (start, rest) = (feed + 1, &rest[count + 1..]);
        }
        self.next = self.tape.len() - rest.len();
        !rest.is_empty()
    }
}
