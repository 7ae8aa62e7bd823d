//! Finds a few wanted values on each line of JSON, without visiting the other members.
//!
//! The tape has only brackets, line feeds and the colons of keys that might be wanted, so a key and the end of its
//! value are found in the text. Commas are checked only around the values that are used.

use memchr::memrchr_iter;

use super::scalar::{needs_escape, unescape};
use super::walk::{Flaw, Step, Walk};
use super::wanted::Wanted;
use crate::rows::{Cell, Rows};
use crate::simd::{self, Keys};
use crate::text::Text;
use crate::{MAX_DEPTH, near};

pub(super) struct Splitter {
    wanted: Wanted,
    /// The last bytes of the wanted keys, at any depth.
    endings: [u8; 4],
    tape: Vec<u32>,
    keys: Keys,
    /// The tape index of the first mark of the next line.
    next: usize,
}

impl Splitter {
    /// `None` if there are too many keys, or too many ways in which they end, for an outline to pay.
    pub fn new(paths: &[Vec<String>]) -> Option<Splitter> {
        let mut endings: Vec<u8> = paths.iter().flatten().map(|key| key.bytes().last().unwrap_or(b'"')).collect();
        endings.sort_unstable();
        endings.dedup();
        endings.resize(endings.len().max(4), 0);
        let mut wanted = Wanted::new();
        paths.iter().enumerate().for_each(|(slot, path)| wanted.add(path, slot));
        let endings = endings.try_into().ok().filter(|_| paths.len() <= 6)?;
        Some(Splitter { wanted, endings, tape: Vec::new(), keys: Keys::Literal, next: 0 })
    }
}

impl crate::formats::Splitter for Splitter {
    fn start(&mut self, chunk: &Text) {
        self.keys = simd::json_outline(&chunk.bytes, self.endings, &mut self.tape);
        self.next = 0;
    }

    fn fill(&mut self, text: &[u8], rows: &mut Rows) -> bool {
        let walk = Walk { text, tape: &self.tape };
        while self.next < walk.tape.len() && !rows.is_full() {
            let row = rows.next_row();
            row.fill(Cell::ABSENT);
            match walk.line(&mut self.next, |open| object(walk, &self.wanted, self.keys, row, open, 1)) {
                Some((record, Ok(()))) => rows.accept(record),
                Some((record, Err(flaw))) => rows.reject(record, flaw.reason()),
                None => {}
            }
        }
        self.next < walk.tape.len()
    }
}

fn object(walk: Walk, wanted: &Wanted, keys: Keys, row: &mut [Cell], open: usize, depth: usize) -> Step {
    let mut index = open + 1;
    loop {
        index = match walk.mark(index) {
            b'}' => return Ok(index + 1),
            b'{' | b'[' => skip(walk, index, depth)?,
            b':' if let Some(place) = find_key(walk, wanted, keys, index)? => {
                let (member, start) = (&wanted.members[place], walk.position(index) + 1);
                let is_container = walk.mark(index + 1) | 0x20 == b'{' && walk.is_blank_after(index);
                member.nested_slots.iter().for_each(|&slot| row[slot] = Cell::ABSENT);
                let after = match &member.inside {
                    Some(inside) if is_container && walk.mark(index + 1) == b'{' && depth < MAX_DEPTH => {
                        object(walk, inside, keys, row, index + 1, depth + 1)?
                    }
                    _ if is_container => skip(walk, index + 1, depth)?,
                    _ => index + 1,
                };
                if let Some(slot) = member.slot {
                    let rest = if is_container { walk.position(after - 1) + 1 } else { start };
                    row[slot] = Cell { start: start as u32, end: value_end(walk, rest, after)? as u32, tag: 0 };
                }
                after
            }
            b':' => index + 1,
            _ => return Err(walk.flaw_at(index)),
        }
    }
}

/// Steps over the container that opens at the mark `open`.
fn skip(walk: Walk, open: usize, depth: usize) -> Step {
    let (close, mut index) = (walk.mark(open) + 2, open + 1);
    if depth >= MAX_DEPTH {
        return Err(Flaw::TooDeep);
    }
    loop {
        index = match walk.mark(index) {
            mark if mark == close => return Ok(index + 1),
            b'{' | b'[' => skip(walk, index, depth + 1)?,
            b':' => index + 1,
            _ => return Err(walk.flaw_at(index)),
        }
    }
}

/// The place among the wanted keys of the one before `colon`.
#[inline(always)]
fn find_key(walk: Walk, wanted: &Wanted, keys: Keys, colon: usize) -> Result<Option<usize>, Flaw> {
    match keys {
        Keys::Literal => Ok(wanted.names.find_ending(&walk.text[..walk.position(colon) - 1])),
        Keys::Unusual => find_unusual_key(walk.gap(colon - 1), wanted),
    }
}

/// `before` ends with the key. A quote inside that follows a backslash, and the opening one does not.
fn find_unusual_key(before: &[u8], wanted: &Wanted) -> Result<Option<usize>, Flaw> {
    let before = before.trim_ascii_end().strip_suffix(b"\"").ok_or(Flaw::BareKey)?;
    let opening = memrchr_iter(b'"', before).find(|&quote| before[..quote].last() != Some(&b'\\'));
    let (written, mut key) = (&before[opening.ok_or(Flaw::BareKey)? + 1..], Vec::new());
    Ok(match needs_escape(written) {
        true => unescape(written, &mut key).ok().and_then(|()| wanted.names.find(&key, 0)),
        false => wanted.find(written, 0),
    })
}

/// Where the value that goes on at `at` ends: at a comma, or at the mark `next` if that closes the object.
#[inline(always)]
fn value_end(walk: Walk, mut at: usize, next: usize) -> Result<usize, Flaw> {
    let text = &walk.text[..walk.position(next)];
    while let Some(&byte) = text.get(at) {
        at += 1;
        if byte == b',' {
            return Ok(at - 1);
        }
        let mut in_string = byte == b'"';
        while in_string {
            at +=
                near::find::<64>(&walk.text[at..], b'"').filter(|rest| at + rest < text.len()).ok_or(Flaw::CutShort)?;
            in_string =
                text[at - 1] == b'\\' && text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
            at += 1;
        }
    }
    if walk.mark(next) == b'}' { Ok(text.len()) } else { Err(walk.flaw_at(next)) }
}
