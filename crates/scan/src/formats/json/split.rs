//! Finds the wanted paths on each line of JSON, by walking every member of any line that is unlike those before it.

use super::scalar::Scalar;
use super::skeleton::Skeleton;
use super::walk::{Step, Walk};
use super::wanted::{Member, Wanted};
use crate::MAX_DEPTH;
use crate::formats::Others;
use crate::rows::{Cell, Rows};
use crate::simd::{self, Keys};
use crate::text::Text;

/// The state of the search on one line.
struct Search<'a> {
    walk: Walk<'a>,
    keys: Keys,
    row: &'a mut [Cell],
    /// A key at the top level that is not wanted: the index of its colon.
    other_key: Option<usize>,
}

impl Search<'_> {
    fn object(&mut self, wanted: &Wanted, open: usize, depth: usize) -> Step {
        let (walk, keys, mut expected, mut other_key) = (self.walk, self.keys, 0, None);
        let after = walk.members(
            open,
            #[inline(always)]
            |colon| {
                let place = match walk.gap(colon - 1) {
                    [b'"', key @ .., b'"'] | [b' ', b'"', key @ .., b'"'] if keys == Keys::Literal => {
                        let end = walk.position(colon) - 1;
                        wanted.find(walk.text, end - key.len()..end, expected)
                    }
                    _ => find_unusual(walk, wanted, colon, expected),
                };
                let Some(place) = place else {
                    other_key = Some(colon);
                    return walk.skip(colon, depth);
                };
                expected = place + 1;
                let member = &wanted.members[place];
                let after = match &member.inside {
                    Some(inside) => self.nested(member, inside, colon, depth)?,
                    None => walk.skip(colon, depth)?,
                };
                if let Some(slot) = member.slot {
                    self.row[slot] = walk.cell(colon, after);
                }
                Ok(after)
            },
        );
        self.other_key = other_key;
        after
    }

    fn nested(&mut self, member: &Member, inside: &Wanted, colon: usize, depth: usize) -> Step {
        member.nested_slots.iter().for_each(|&slot| self.row[slot] = Cell::ABSENT);
        match self.walk.mark(colon + 1) {
            b'{' if depth < MAX_DEPTH => self.walk.enclosed(colon, |open| self.object(inside, open, depth + 1)),
            _ => self.walk.skip(colon, depth),
        }
    }
}

#[inline(never)]
fn find_unusual(walk: Walk, wanted: &Wanted, colon: usize, expected: usize) -> Option<usize> {
    wanted.names.find(walk.key(colon, &mut Vec::new())?, expected)
}

pub(crate) struct Splitter {
    wanted: Wanted,
    others_are_misfits: bool,
    skeleton: Skeleton,
    tape: Vec<u32>,
    keys: Keys,
    /// The tape index of the first mark of the next line.
    next: usize,
}

impl Splitter {
    pub fn new(paths: &[Vec<String>], others: &Others) -> Splitter {
        let mut wanted = Wanted::new();
        if let Others::Expect(names) = others {
            names.iter().for_each(|name| _ = wanted.member(name));
        }
        paths.iter().enumerate().for_each(|(slot, path)| wanted.add(path, slot));
        let others_are_misfits = *others != Others::Ignore;
        Splitter {
            wanted,
            others_are_misfits,
            skeleton: Skeleton::default(),
            tape: Vec::new(),
            keys: Keys::Literal,
            next: 0,
        }
    }
}

impl crate::formats::Splitter for Splitter {
    fn start(&mut self, chunk: &Text) {
        self.keys = simd::json(&chunk.bytes, &mut self.tape);
        self.next = 0;
    }

    fn fill(&mut self, text: &[u8], rows: &mut Rows) -> bool {
        let walk = Walk { text, tape: &self.tape };
        while self.next < walk.tape.len() && !rows.is_full() {
            let (first, row) = (self.next, rows.next_row());
            if let Some(record) = self.skeleton.fit(walk, &mut self.next, row) {
                rows.accept(record);
                continue;
            }
            let mut search = Search { walk, keys: self.keys, row, other_key: None };
            search.row.fill(Cell::ABSENT);
            let line = walk.line(&mut self.next, |open| search.object(&self.wanted, open, 1));
            match (line, search.other_key.filter(|_| self.others_are_misfits)) {
                (Some((record, Ok(()))), None) => {
                    self.skeleton.miss(walk, first..self.next, search.row);
                    rows.accept(record);
                }
                (Some((record, Ok(()))), Some(colon)) => match walk.key(colon, &mut Vec::new()) {
                    Some(_) => {
                        rows.surprise();
                        rows.accept(record);
                    }
                    None => rows.reject(record, Scalar::BAD_KEY),
                },
                (Some((record, Err(flaw))), _) => rows.reject(record, flaw.reason()),
                (None, _) => {}
            }
        }
        self.next < walk.tape.len()
    }

    fn keys(&self) -> Keys {
        self.keys
    }

    fn tape(&self) -> &[u32] {
        &self.tape
    }
}
