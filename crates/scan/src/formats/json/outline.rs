//! Finds a few wanted values on each line of JSON, without visiting the other members.
//!
//! The tape has only brackets, line feeds, the colons of keys that might be wanted, and the commas that end their plain
//! values. So a key is found in the text, and commas are checked only around the values that are used.

use memchr::{memchr, memrchr_iter};

use super::scalar::{needs_escape, unescape};
use super::walk::{Flaw, Step, Walk};
use super::wanted::{Member, Wanted};
use crate::MAX_DEPTH;
use crate::rows::{Cell, Rows};
use crate::simd::{self, Keys};
use crate::text::Text;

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
    /// `None` if there are too many keys, or too many ways in which they end, for an outline to pay, or if a key has a
    /// quote, at which a search from its end would stop.
    pub fn new(paths: &[Vec<String>]) -> Option<Splitter> {
        let mut endings: Vec<u8> = paths.iter().flatten().map(|key| key.bytes().last().unwrap_or(b'"')).collect();
        endings.sort_unstable();
        endings.dedup();
        endings.resize(endings.len().max(4), 0);
        let mut wanted = Wanted::new();
        paths.iter().enumerate().for_each(|(slot, path)| wanted.add(path, slot));
        let endings = endings.try_into().ok().filter(|_| paths.len() <= 6)?;
        paths.iter().flatten().all(|key| !key.contains('"')).then_some(())?;
        Some(Splitter { wanted, endings, tape: Vec::new(), keys: Keys::Literal, next: 0 })
    }
}

impl crate::formats::Splitter for Splitter {
    fn start(&mut self, chunk: &Text) {
        self.keys = simd::json_outline(&chunk.bytes, self.endings, &mut self.tape);
        self.next = 0;
    }

    fn fill(&mut self, text: &[u8], rows: &mut Rows) -> bool {
        let (walk, wanted, keys, mut next) = (Walk { text, tape: &self.tape }, &self.wanted, self.keys, self.next);
        while next < walk.tape.len() && !rows.is_full() {
            let row = rows.next_row();
            match row {
                // Filling a slice is a call.
                [only] => *only = Cell::ABSENT,
                _ => row.fill(Cell::ABSENT),
            }
            match walk.line(
                &mut next,
                #[inline(always)]
                |open| object(walk, wanted, keys, row, open, 1),
            ) {
                Some((record, Ok(()))) => rows.accept(record),
                Some((record, Err(flaw))) => rows.reject(record, flaw.reason()),
                None => {}
            }
        }
        self.next = next;
        next < walk.tape.len()
    }
}

#[inline(always)]
fn object(walk: Walk, wanted: &Wanted, keys: Keys, row: &mut [Cell], open: usize, depth: usize) -> Step {
    let mut index = open + 1;
    loop {
        index = match walk.mark(index) {
            b'}' => return Ok(index + 1),
            b'{' | b'[' => skip(walk, index, depth)?,
            b':' if let Some(place) = find_key(walk, wanted, keys, index)? => {
                let (member, start) = (&wanted.members[place], walk.tape[index] + 1);
                member.nested_slots.iter().for_each(|&slot| row[slot] = Cell::ABSENT);
                match (walk.mark(index + 1), member.slot) {
                    (b'{' | b'[', _) if walk.is_blank_after(index) => container(walk, member, keys, row, index, depth)?,
                    (end @ (b',' | b'}'), Some(slot)) => {
                        row[slot] = Cell { start, end: walk.tape[index + 1], tag: 0 };
                        index + 1 + usize::from(end == b',')
                    }
                    (_, Some(_)) => return Err(walk.flaw_at(index + 1)),
                    (_, None) => index + 1,
                }
            }
            b':' | b',' => index + 1,
            _ => return Err(walk.flaw_at(index)),
        }
    }
}

/// Walks the object or array that is the value of a wanted `member`.
fn container(walk: Walk, member: &Member, keys: Keys, row: &mut [Cell], colon: usize, depth: usize) -> Step {
    let after = match &member.inside {
        Some(inside) if walk.mark(colon + 1) == b'{' && depth < MAX_DEPTH => {
            object(walk, inside, keys, row, colon + 1, depth + 1)?
        }
        _ => skip(walk, colon + 1, depth)?,
    };
    if let Some(slot) = member.slot {
        let rest = walk.gap(after - 1);
        let length = memchr(b',', rest).or((walk.mark(after) == b'}').then_some(rest.len()));
        let end = walk.position(after - 1) + 1 + length.ok_or_else(|| walk.flaw_at(after))?;
        row[slot] = Cell { start: walk.tape[colon] + 1, end: end as u32, tag: 0 };
    }
    Ok(after)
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
            b':' | b',' => index + 1,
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
        false => wanted.names.find(written, 0),
    })
}
