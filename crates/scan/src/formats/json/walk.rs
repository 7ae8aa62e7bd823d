//! Walks the marks of a chunk of JSON and checks their order.
//!
//! Indices here count marks on the tape. The tape ends with a line feed, at which every walk stops.

use std::ops::Range;

use super::scalar::{Scalar, unescape, write_string};
use crate::MAX_DEPTH;
use crate::rows::Cell;

/// The index of the mark after what was walked, or what is wrong with the line.
pub(crate) type Step = Result<usize, Flaw>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    CutShort,
    Misplaced,
    BareKey,
    TooDeep,
    NotAnObject,
    SecondValue,
}

impl Flaw {
    pub fn reason(self) -> String {
        match self {
            Flaw::CutShort => "the line ends inside a JSON string, object or array".into(),
            Flaw::Misplaced => "a bracket, comma or colon is missing or out of place".into(),
            Flaw::BareKey => "a key is not in double quotes".into(),
            Flaw::TooDeep => format!("values are nested more than {MAX_DEPTH} deep"),
            Flaw::NotAnObject => "the line is not a JSON object".into(),
            Flaw::SecondValue => "there is more text after the JSON object".into(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Walk<'a> {
    pub text: &'a [u8],
    pub tape: &'a [u32],
}

impl<'a> Walk<'a> {
    #[inline(always)]
    pub fn position(self, index: usize) -> usize {
        self.tape[index] as usize
    }

    #[inline(always)]
    pub fn mark(self, index: usize) -> u8 {
        self.text[self.position(index)]
    }

    /// The text between a mark and the next.
    #[inline(always)]
    pub fn gap(self, index: usize) -> &'a [u8] {
        &self.text[self.position(index) + 1..self.position(index + 1)]
    }

    #[inline(always)]
    pub fn is_blank_after(self, index: usize) -> bool {
        self.position(index) + 1 == self.position(index + 1) || self.gap(index).iter().all(u8::is_ascii_whitespace)
    }

    #[cold]
    pub fn flaw_at(self, index: usize) -> Flaw {
        if self.mark(index) == b'\n' { Flaw::CutShort } else { Flaw::Misplaced }
    }

    /// The cell of the value between the marks `before` and `after`.
    #[inline(always)]
    pub fn cell(self, before: usize, after: usize) -> Cell {
        Cell { start: self.tape[before] + 1, end: self.tape[after], tag: before as u32 }
    }

    /// Steps over the value that follows the mark `before`.
    #[inline(always)]
    pub fn skip(self, before: usize, depth: usize) -> Step {
        if self.mark(before + 1) | 0x20 == b'{' { self.skip_container(before, depth) } else { Ok(before + 1) }
    }

    fn skip_container(self, before: usize, depth: usize) -> Step {
        if depth >= MAX_DEPTH {
            return Err(Flaw::TooDeep);
        }
        self.enclosed(before, |open| match self.mark(open) {
            b'{' => self.members(open, |colon| self.skip(colon, depth + 1)),
            _ => self.items(open, |before| self.skip(before, depth + 1)),
        })
    }

    /// Walks the container that follows the mark `before`, which must have nothing but blanks around it.
    #[inline(always)]
    pub fn enclosed(self, before: usize, inside: impl FnOnce(usize) -> Step) -> Step {
        let after = inside(before + 1)?;
        if self.is_blank_after(before) && self.is_blank_after(after - 1) { Ok(after) } else { Err(Flaw::Misplaced) }
    }

    /// Calls `member` with each colon of the object that opens at `open`. The key is the gap before the colon.
    #[inline(always)]
    pub fn members(self, open: usize, mut member: impl FnMut(usize) -> Step) -> Step {
        let mut colon = open + 1;
        if self.mark(colon) == b'}' && self.is_blank_after(open) {
            return Ok(colon + 1);
        }
        loop {
            let at = self.position(colon);
            if self.text[at - 1..=at] != *b"\":" {
                self.check_key(colon)?;
            }
            let after = member(colon)?;
            match self.mark(after) {
                b',' => colon = after + 1,
                b'}' => return Ok(after + 1),
                _ => return Err(self.flaw_at(after)),
            }
        }
    }

    #[cold]
    fn check_key(self, colon: usize) -> Result<(), Flaw> {
        match self.mark(colon) {
            b':' if self.gap(colon - 1).trim_ascii_end().ends_with(b"\"") => Ok(()),
            b':' => Err(Flaw::BareKey),
            _ => Err(self.flaw_at(colon)),
        }
    }

    /// Calls `item` with the mark before each item of the array that opens at `open`.
    #[inline(always)]
    pub fn items(self, open: usize, mut item: impl FnMut(usize) -> Step) -> Step {
        if self.mark(open + 1) == b']' && self.is_blank_after(open) {
            return Ok(open + 2);
        }
        let mut before = open;
        loop {
            before = item(before)?;
            match self.mark(before) {
                b',' => {}
                b']' => return Ok(before + 1),
                _ => return Err(self.flaw_at(before)),
            }
        }
    }

    /// The key before `colon`, unescaped in `scratch` if need be. `None` if it is not a valid string.
    #[inline]
    pub fn key<'b>(self, colon: usize, scratch: &'b mut Vec<u8>) -> Option<&'b [u8]>
    where
        'a: 'b,
    {
        let Scalar::String(key) = Scalar::of(self.gap(colon - 1)) else { return None };
        if !super::needs_escape(key) {
            return Some(key);
        }
        scratch.clear();
        unescape(key, scratch).ok().map(|()| &scratch[..])
    }

    /// Walks the line whose first mark is `*next`, with `object` for the object on it, and moves `next` past it.
    /// Returns the line without its blanks, and `None` if that leaves nothing.
    #[inline(always)]
    pub fn line(
        self,
        next: &mut usize,
        object: impl FnOnce(usize) -> Step,
    ) -> Option<(Range<usize>, Result<(), Flaw>)> {
        let first = *next;
        let start = first.checked_sub(1).map_or(0, |feed| self.position(feed) + 1);
        let opens =
            self.mark(first) == b'{' && self.text[start..self.position(first)].iter().all(u8::is_ascii_whitespace);
        let flaw = match if opens { object(first) } else { Err(Flaw::NotAnObject) } {
            Ok(feed) if self.mark(feed) == b'\n' && self.is_blank_after(feed - 1) => {
                *next = feed + 1;
                return Some((self.position(first)..self.position(feed - 1) + 1, Ok(())));
            }
            Ok(_) => Flaw::SecondValue,
            Err(flaw) => flaw,
        };
        *next =
            (first..self.tape.len()).find(|&index| self.mark(index) == b'\n').map_or(self.tape.len(), |feed| feed + 1);
        let line = self.text[start..self.position(*next - 1)].trim_ascii_end();
        let end = start + line.len();
        (!line.is_empty()).then(|| (end - line.trim_ascii_start().len()..end, Err(flaw)))
    }

    /// Checks every part of a value on a sound line, and appends it without blanks or needless escapes.
    pub fn compact(self, cell: Cell, out: &mut Vec<u8>) -> Result<(), &'static str> {
        let mut scratch = Vec::new();
        for index in cell.tag as usize.. {
            let (before, after, is_last) = (self.mark(index), self.mark(index + 1), self.tape[index + 1] == cell.end);
            match Scalar::of(self.gap(index)) {
                Scalar::String(inner) => {
                    scratch.clear();
                    unescape(inner, &mut scratch)?;
                    write_string(&scratch, out);
                }
                Scalar::Literal(b"")
                    if matches!([before, after], [_, b'{' | b'['] | [b'}' | b']', _] | [b'{', b'}'] | [b'[', b']']) => {
                }
                Scalar::Literal(literal) => Scalar::literal_traits(literal).map(|_| out.extend_from_slice(literal))?,
                _ => out.extend_from_slice(b"null"),
            }
            if is_last {
                break;
            }
            out.push(after);
        }
        Ok(())
    }
}
