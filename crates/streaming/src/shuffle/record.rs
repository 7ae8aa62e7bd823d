//! How a record lies in a run: three lengths, its sort key if that is not its key, and the line that a reducer reads.
//!
//! The lengths are those of the sort key, the key and the rest of the line. Each takes a byte, unless one is too large
//! for that: then the byte 255 comes first, and each takes eight.

use std::ops::Range;

use crate::plan::Plan;
use crate::{Result, Sink};

const LONG: u8 = 255;

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    bytes: &'a [u8],
    shape: Shape,
}

/// Where a record's parts lie, counted from its start.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    body: usize,
    line: usize,
    after_key: usize,
    pub end: usize,
}

impl Shape {
    /// `None` if `bytes` end within the lengths. They may still end within the record.
    #[inline]
    pub fn of(bytes: &[u8]) -> Option<Shape> {
        let (body, [order, key, rest]) = match *bytes {
            [LONG, ref long @ ..] => {
                let lengths: &[[u8; 8]; 3] = long.as_chunks().0.first_chunk()?;
                (25, lengths.map(|length| u64::from_le_bytes(length) as usize))
            }
            [order, key, rest, ..] => (3, [order, key, rest].map(usize::from)),
            _ => return None,
        };
        Some(Shape { body, line: body + order, after_key: body + order + key, end: body + order + key + rest })
    }

    #[inline]
    pub fn sort_key(self) -> Range<usize> {
        self.body..if self.line > self.body { self.line } else { self.after_key }
    }
}

impl<'a> Record<'a> {
    /// `bytes` start with a whole record of this shape.
    #[inline]
    pub(super) fn new(bytes: &'a [u8], shape: Shape) -> Record<'a> {
        Record { bytes, shape }
    }

    /// `bytes` start with a whole record.
    #[inline]
    pub(super) fn first(bytes: &'a [u8]) -> Record<'a> {
        Record::new(bytes, Shape::of(bytes).unwrap_or_default())
    }

    #[inline]
    pub(super) fn sort_key(self) -> &'a [u8] {
        &self.bytes[self.shape.sort_key()]
    }

    #[inline]
    pub(super) fn stored(self) -> &'a [u8] {
        &self.bytes[..self.shape.end]
    }

    #[inline]
    pub(super) fn line(self) -> &'a [u8] {
        &self.bytes[self.shape.line..self.shape.end]
    }

    pub fn key(self) -> &'a [u8] {
        &self.bytes[self.shape.line..self.shape.after_key]
    }

    pub fn after_key(self) -> &'a [u8] {
        &self.bytes[self.shape.after_key..self.shape.end]
    }
}

/// Records, one after another.
pub(crate) struct Records<'a> {
    plan: &'a Plan,
    pub(super) bytes: Vec<u8>,
}

impl<'a> Records<'a> {
    pub(super) fn new(plan: &'a Plan, capacity: usize) -> Records<'a> {
        Records { plan, bytes: Vec::with_capacity(capacity) }
    }
}

impl Sink for Records<'_> {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let (start, out) = (self.bytes.len(), &mut self.bytes);
        out.extend_from_slice(&[0; 3]);
        if let Some(order) = &self.plan.order {
            order.encode(key, out);
        }
        let line = out.len();
        self.plan.reduce.input.write(key, value, out);
        let lengths = [line - start - 3, key.len(), out.len() - line - key.len()];
        if lengths.iter().all(|&length| length < LONG.into()) {
            out[start..start + 3].copy_from_slice(&lengths.map(|length| length as u8));
        } else {
            out[start] = LONG;
            out.splice(start + 1..start + 3, lengths.into_iter().flat_map(|length| (length as u64).to_le_bytes()));
        }
        Ok(())
    }
}

pub(super) fn is_sorted(mut run: &[u8]) -> bool {
    let records = std::iter::from_fn(|| {
        let record = Record::new(run, Shape::of(run)?);
        run = &run[record.shape.end..];
        Some(record)
    });
    records.is_sorted_by_key(Record::sort_key)
}

/// Keys are compared seven bytes at a time. A word holds those of one column, then how many there are, or 8 if the key
/// goes on. So words sort as their keys do, and two equal words that are [last](is_last) mean equal keys.
#[inline]
pub(super) fn word(key: &[u8], column: usize) -> u64 {
    let rest = key.get(column * 7..).unwrap_or_default();
    match (rest.first_chunk(), key.last_chunk()) {
        (Some(&bytes), _) => u64::from_be_bytes(bytes) & !0xff | 8,
        (None, Some(&end)) => u64::from_be_bytes(end) << 8 << (56 - 8 * rest.len()) | rest.len() as u64,
        (None, None) => {
            (0..).zip(rest).fold(rest.len() as u64, |word, (at, &byte)| word | u64::from(byte) << (56 - 8 * at))
        }
    }
}

#[inline]
pub(super) fn is_last(word: u64) -> bool {
    word & 0xff < 8
}
