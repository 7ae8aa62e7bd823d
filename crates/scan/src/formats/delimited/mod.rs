//! CSV, TSV and their relatives.
//!
//! The rules are RFC 4180's, with these for dirty input:
//! - Spaces around a field are padding; inside quotes they are kept. An empty field is a missing value.
//! - A quote opens a quoted field only at the field's start. Elsewhere it is text: `5" disk`.
//! - A quoted field must end at its closing quote. If it does not, the line on which it opened is bad and reading
//!   resumes on the next, so one stray quote never swallows other rows. Tab-separated files are often written
//!   without quoting, so there such a field is text.
//! - Rows with no value at all, and repeats of an evident header, are not records.
//!
//! [`whole_records`] and [`Records`] must agree on these rules, or chunk boundaries would change the rows.

mod sniff;

use std::ops::Range;

use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};
pub(crate) use sniff::{Certainty, Table, sniff};

use super::{FlatColumn, Nature, Slots};
use crate::rows::{Cell, Rows};
use crate::text::Text;
use crate::value::{DecimalMark, number};
use crate::{near, simd};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    pub decimal_mark: DecimalMark,
    pub columns: Vec<FlatColumn>,
    /// The header as it is written, or nothing.
    pub header: Vec<u8>,
    /// No row of data could equal the header, so one that does is a repeat of it, as where files were joined.
    is_header_evident: bool,
    /// A row of units below the header, or nothing.
    units: Vec<u8>,
}

enum Quoted {
    /// `close` is the closing quote, and `end` the delimiter or line feed after it.
    Closed {
        close: usize,
        end: usize,
        doubled: bool,
    },
    Malformed,
    Unfinished,
}

#[inline]
fn quoted(text: &[u8], open: usize, delimiter: u8, mut next_quote: impl FnMut(usize) -> Option<usize>) -> Quoted {
    let (mut from, mut doubled) = (open + 1, false);
    while let Some(close) = next_quote(from) {
        if text.get(close + 1) == Some(&b'"') {
            (from, doubled) = (close + 2, true);
            continue;
        }
        let padding = text[close + 1..].iter().take_while(|&&byte| is_padding(byte) && byte != delimiter).count();
        let end = close + 1 + padding;
        return match text.get(end) {
            Some(&byte) if byte == delimiter || byte == b'\n' => Quoted::Closed { close, end, doubled },
            Some(_) => Quoted::Malformed,
            None => Quoted::Unfinished,
        };
    }
    Quoted::Unfinished
}

#[inline]
fn is_padding(byte: u8) -> bool {
    byte == b' ' || byte == b'\r'
}

#[inline]
fn opens_field(text: &[u8], quote: usize, delimiter: u8) -> bool {
    let before = text[..quote].iter().rfind(|&&byte| byte != b' ' || byte == delimiter);
    before.is_none_or(|&byte| byte == delimiter || byte == b'\n')
}

/// The length of the whole records at the start of `text`, if there are any. If finding it took the `ends` of all
/// their fields, those are left for [`Records`].
pub(crate) fn whole_records(text: &[u8], delimiter: u8, ends: &mut Vec<u32>) -> Option<usize> {
    ends.clear();
    if memchr(b'"', text).is_none() {
        return memrchr(b'\n', text).map(|feed| feed + 1);
    } else if simd::field_ends(text, delimiter, ends) {
        ends.truncate(ends.iter().rposition(|&end| text[end as usize] == b'\n').map_or(0, |last| last + 1));
        return ends.last().map(|&feed| feed as usize + 1);
    }
    ends.clear();
    let next_quote = |from: usize| memchr(b'"', &text[from..]).map(|at| from + at);
    // Everything from `from` to the next quote is outside quotes.
    let (mut from, mut whole) = (0, None);
    loop {
        let quote = next_quote(from);
        whole = memrchr(b'\n', &text[from..quote.unwrap_or(text.len())]).map(|at| from + at + 1).or(whole);
        let Some(open) = quote else { return whole };
        from = match opens_field(text, open, delimiter).then(|| quoted(text, open, delimiter, next_quote)) {
            Some(Quoted::Closed { end, .. }) => end,
            Some(Quoted::Unfinished) => return whole,
            Some(Quoted::Malformed) if delimiter != b'\t' => match memchr(b'\n', &text[open..]) {
                Some(feed) => open + feed,
                None => return whole,
            },
            Some(Quoted::Malformed) | None => open + 1,
        };
    }
}

/// Reads a chunk record by record.
#[derive(Default)]
struct Records {
    /// The positions of delimiters, quotes and line feeds, or if the quotes are tidy just of the ends of fields.
    tape: Vec<u32>,
    /// There are no quotes but around whole fields, and doubled within them.
    is_tidy: bool,
    /// The only line feeds are one after each so many fields as the header has.
    is_grid: bool,
    /// The tape index of the first mark of the next record.
    next: usize,
}

/// Tells at a glance most of the lines that are not blank, a header, units or totals.
struct Ordinary {
    /// For each first byte, whether a closer look is needed.
    suspects: [bool; 256],
    /// The lengths and first bytes of the header and the units.
    outlines: [(usize, Option<u8>); 2],
    delimiter: u8,
}

impl Ordinary {
    fn new(dialect: &Dialect) -> Ordinary {
        let outlines = [&dialect.header, &dialect.units].map(|line| (line.len(), line.first().copied()));
        let mut suspects = [false; 256];
        let starts = b" \t\r\n\"TtGg".iter().copied().chain([dialect.delimiter]);
        starts
            .chain(outlines.into_iter().filter_map(|(_, first)| first))
            .for_each(|byte| suspects[usize::from(byte)] = true);
        Ordinary { suspects, outlines, delimiter: dialect.delimiter }
    }

    #[inline(always)]
    fn has(&self, line: &[u8]) -> bool {
        let Some(&first) = line.first() else { return false };
        !self.suspects[usize::from(first)]
            || match &line[usize::from(first == b'"')..] {
                _ if self.outlines.contains(&(line.len(), Some(first))) => false,
                [b'T' | b't', b'O' | b'o', b'T' | b't', ..] | [b'G' | b'g', b'R' | b'r', b'A' | b'a', ..] => false,
                [byte, ..] => !byte.is_ascii_whitespace() && *byte != self.delimiter,
                [] => false,
            }
    }
}

struct Record {
    /// Without its line end.
    range: Range<usize>,
    /// `None` if its quotes are unsound.
    fields: Option<usize>,
}

/// The tag of a cell whose padding is already off.
const QUOTED: u32 = 2;
/// The tag of a cell that still has its quotes.
const ENCLOSED: u32 = 3;

impl Records {
    fn start(&mut self, text: &[u8], delimiter: u8) {
        // A quote that is never closed would hide the lines after it.
        let has_quotes = memchr(b'"', text).is_some();
        self.is_tidy = !has_quotes
            || (simd::field_ends(text, delimiter, &mut self.tape)
                && self.tape.last().is_some_and(|&end| end as usize + 1 == text.len()));
        if !(has_quotes && self.is_tidy) {
            simd::positions(text, [delimiter, b'"', b'\n'], &mut self.tape);
        }
        self.next = 0;
    }

    /// Where the field that ends at the mark `index` starts.
    #[inline(always)]
    fn start_of(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.tape[before] as usize + 1)
    }

    /// Accepts the next records, for as long as each plainly has just `width` fields and is [ordinary](Ordinary).
    #[inline(never)]
    fn accept_regular(&self, text: &[u8], width: usize, ordinary: &Ordinary, rows: &mut Rows) -> usize {
        let (mut start, marks) = (self.start_of(self.next), if self.is_tidy { &self.tape[self.next..] } else { &[] });
        rows.accept_all(marks.chunks_exact(width.max(1)).map_while(move |ends| {
            let (&feed, others) = ends.split_last()?;
            let (first, feed) = (std::mem::replace(&mut start, feed as usize + 1), feed as usize);
            let [line @ .., b'\n'] = &text[first..=feed] else { return None };
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let is_whole = self.is_grid || others.iter().all(|&end| text[end as usize] != b'\n');
            (is_whole && ordinary.has(line)).then_some(first..first + line.len())
        }))
    }

    /// Fills a cell for each of the next records, which are regular, with one of its fields.
    #[inline(never)]
    fn fill_column<'a>(&self, text: &[u8], (field, width): (usize, usize), cells: impl Iterator<Item = &'a mut Cell>) {
        let (tape, mut index) = (&self.tape[..], self.next + field);
        for cell in cells {
            let (start, end) = (tape.get(index.wrapping_sub(1)).map_or(0, |before| before + 1), tape[index]);
            *cell = match text[start as usize..end as usize] {
                [first, .., last] | [first @ last] if first > b'"' && last > b' ' => Cell { start, end, tag: 0 },
                _ => unpadded(text, tidy_cell(text, start as usize, end as usize)),
            };
            index += width;
        }
    }

    /// Hands each field of the next record, and its place, to `field`. Pass a cell to [`unpadded`] before use.
    #[inline(always)]
    fn read(&mut self, text: &[u8], delimiter: u8, mut field: impl FnMut(usize, Cell)) -> Option<Record> {
        let tape = &self.tape[..];
        let first = self.start_of(self.next);
        let (mut index, mut start, mut count) = (self.next, first, 0);
        let (feed, fields) = loop {
            let mut at = *tape.get(index)? as usize;
            let mut cell = Cell { start: start as u32, end: at as u32, tag: 0 };
            if self.is_tidy {
                cell = tidy_cell(text, start, at);
            } else if text[at] == b'"' {
                let mut ahead = index;
                let next_quote = |from: usize| {
                    ahead += tape[ahead..].iter().position(|&at| at as usize >= from && text[at as usize] == b'"')?;
                    Some(tape[ahead] as usize)
                };
                match opens_field(text, at, delimiter).then(|| quoted(text, at, delimiter, next_quote)) {
                    Some(Quoted::Closed { close, end, doubled }) => {
                        let tag = if doubled { Cell::DOUBLED_QUOTES } else { QUOTED };
                        cell = Cell { start: at as u32 + 1, end: close as u32, tag };
                        (index, at) = (ahead + 1, end);
                    }
                    Some(_) if delimiter != b'\t' => {
                        index += tape[index..].iter().position(|&at| text[at as usize] == b'\n')?;
                        break (tape[index] as usize, None);
                    }
                    _ => {
                        index += 1;
                        continue;
                    }
                }
            }
            field(count, cell);
            count += 1;
            if text[at] == b'\n' {
                break (at, Some(count));
            }
            (index, start) = (index + 1, at + 1);
        };
        self.next = index + 1;
        Some(Record { range: first..feed - usize::from(feed > first && text[feed - 1] == b'\r'), fields })
    }
}

#[inline(always)]
fn tidy_cell(text: &[u8], start: usize, end: usize) -> Cell {
    Cell { start: start as u32, end: end as u32, tag: if text[start] == b'"' { ENCLOSED } else { 0 } }
}

#[inline(always)]
fn unpadded(text: &[u8], mut cell: Cell) -> Cell {
    if cell.tag == 0 {
        while cell.start < cell.end && is_padding(text[cell.end as usize - 1]) {
            cell.end -= 1;
        }
        while cell.start < cell.end && text[cell.start as usize] == b' ' {
            cell.start += 1;
        }
    } else if cell.tag == ENCLOSED {
        (cell.start, cell.end) = (cell.start + 1, cell.end - 1 - u32::from(text[cell.end as usize - 1] == b'\r'));
        let is_doubled = near::find::<32>(&text[cell.start as usize..], b'"') != Some(cell.range().len());
        cell.tag = if is_doubled { Cell::DOUBLED_QUOTES } else { QUOTED };
    }
    if cell.start == cell.end { Cell::ABSENT } else { cell }
}

pub(crate) struct Splitter {
    dialect: Dialect,
    ordinary: Ordinary,
    slots: Slots,
    records: Records,
}

impl Splitter {
    pub fn new(dialect: Dialect, slots: Slots) -> Splitter {
        Splitter { ordinary: Ordinary::new(&dialect), dialect, slots, records: Records::default() }
    }

    /// Fills the last `count` rows, which are the next records, a column at a time.
    fn fill_last(&self, text: &[u8], count: usize, rows: &mut Rows) {
        let (records, width, first) = (&self.records, self.slots.width(), rows.records.len() - count);
        if self.slots.may_surprise() {
            let is_surprise = |&row: &usize| {
                self.slots.is_surprise(|field| {
                    let index = records.next + row * width + field;
                    unpadded(text, tidy_cell(text, records.start_of(index), records.tape[index] as usize))
                })
            };
            rows.surprises.extend((0..count).filter(is_surprise).map(|row| (first + row) as u32));
        }
        for (slot, &field) in self.slots.sources.iter().enumerate() {
            match field < width {
                true => records.fill_column(text, (field, width), rows.column_mut(slot, first)),
                false => rows.column_mut(slot, first).for_each(|cell| *cell = Cell::ABSENT),
            }
        }
    }

    /// Judges a record that may not be an ordinary row: `Ok(false)` if it is no record at all.
    fn judge(&mut self, text: &[u8], record: &Record, has_surplus: bool) -> Result<bool, String> {
        let (line, dialect, width) = (&text[record.range.clone()], &self.dialect, self.slots.width());
        let count = record.fields.ok_or("a quoted field has no closing quote, or has text after it")?;
        if line.iter().all(|&byte| byte.is_ascii_whitespace() || byte == dialect.delimiter) {
            return Ok(false);
        }
        if dialect.is_header_evident && line == dialect.header {
            return Ok(false);
        }
        let lacking = &dialect.columns[count.min(width)..];
        if has_surplus || lacking.iter().any(|column| column.nature != Nature::Optional) {
            return Err(format!("expected {width} fields, found {count}"));
        }
        self.slots.fields[count.min(width)..].fill(Cell::ABSENT);
        if line == dialect.units {
            return Err("this looks like a row of units, not data".into());
        }
        let mut values = self.slots.fields[..width].iter().map(|&cell| &text[unpadded(text, cell).range()]);
        let label = values.next().unwrap_or_default();
        let is_total =
            ["total", "totals", "total:", "grand total"].iter().any(|word| label.eq_ignore_ascii_case(word.as_bytes()));
        // A name that happens to be "Total" has all its fields; a sum leaves those that are not numbers empty.
        let is_sum = |value: &[u8]| value.is_empty() || number::classify(value, dialect.decimal_mark).is_some();
        if is_total
            && values.clone().any(<[u8]>::is_empty)
            && !values.clone().all(<[u8]>::is_empty)
            && values.all(is_sum)
        {
            return Err("this looks like a row of totals, not data".into());
        }
        Ok(true)
    }
}

impl super::Splitter for Splitter {
    fn start(&mut self, chunk: &Text) {
        match chunk.field_ends() {
            [] => self.records.start(&chunk.bytes, self.dialect.delimiter),
            ends => {
                ends.clone_into(&mut self.records.tape);
                (self.records.is_tidy, self.records.next) = (true, 0);
            }
        }
        let (tape, width) = (&self.records.tape, self.slots.width().max(1));
        self.records.is_grid = tape.len() as u64 == chunk.line_count() * width as u64
            && tape.chunks_exact(width).all(|ends| chunk.bytes[ends[width - 1] as usize] == b'\n');
    }

    fn fill(&mut self, text: &[u8], rows: &mut Rows) -> bool {
        let (delimiter, width) = (self.dialect.delimiter, self.slots.width());
        while !rows.is_full() {
            let count = self.records.accept_regular(text, width, &self.ordinary, rows);
            self.fill_last(text, count, rows);
            self.records.next += count * width;
            if rows.is_full() {
                break;
            }
            let (fields, mut has_surplus) = (&mut self.slots.fields[..width], false);
            let record = self.records.read(text, delimiter, |index, cell| match fields.get_mut(index) {
                Some(field) => *field = cell,
                None => has_surplus |= !unpadded(text, cell).is_absent(),
            });
            let Some(record) = record else { return false };
            match self.judge(text, &record, has_surplus) {
                Ok(true) => self.slots.accept(record.range, rows, |cell| unpadded(text, cell)),
                Ok(false) => {}
                Err(reason) => rows.reject(record.range, reason),
            }
        }
        true
    }
}
