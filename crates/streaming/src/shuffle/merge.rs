//! Merges sorted runs in a tree of losers, with offset-value codes.
//!
//! The keys that meet in a merge are near each other and share long starts, so a fixed prefix would seldom tell them
//! apart. A code says instead where a key first differs from the one that last beat it, and what it has there. All
//! keys on the winner's path were beaten by the winner, so their codes alone decide most matches, and a loser's code
//! stays right. Only equal codes send us to the keys.

use std::borrow::Cow;
use std::ops::Range;

use headrig::Monitor;
use headrig::internal::Scratch;

use super::Run;
use super::record::{Record, Shape, is_last, word};
use crate::{Feed, PIECE, Result};

/// From the top: the inverted column (32 bits), the key's word there (64), and its run (32). The smaller one wins.
type Code = u128;

const RUN: Code = u32::MAX as Code;
/// With a run, the code of a key that equals the one that beat it.
const SAME: Code = 0;
/// With a run, the code of its end. No word has such a last byte.
const ENDED: Code = !RUN;

fn code(column: usize, word: u64, run: usize) -> Code {
    Code::from(!(column as u32)) << 96 | Code::from(word) << 32 | run as Code
}

/// The first column from `column` on in which two keys differ, and their words there.
#[inline]
fn difference(a: &[u8], b: &[u8], mut column: usize) -> Option<(usize, u64, u64)> {
    loop {
        match (word(a, column), word(b, column)) {
            (a, b) if a != b => return Some((column, a, b)),
            (same, _) if is_last(same) => return None,
            _ => column += 1,
        }
    }
}

/// A place in one run.
struct Cursor<'a> {
    window: Cow<'a, [u8]>,
    /// Where the current record starts in the window. It lies there whole.
    at: usize,
    shape: Shape,
    /// For a run on disk, its bytes from the start of the window on.
    stored: Option<(Scratch, Range<u64>)>,
}

impl Cursor<'_> {
    #[inline]
    fn record(&self) -> Record<'_> {
        Record::new(&self.window[self.at..], self.shape)
    }

    /// The shape of the record after the current one, which are then both in the window. `None` at the end.
    #[inline]
    fn peek(&mut self, window: usize) -> Result<Option<Shape>> {
        loop {
            let rest = &self.window[self.at + self.shape.end..];
            let shape = Shape::of(rest);
            match &mut self.stored {
                _ if shape.is_some_and(|shape| shape.end <= rest.len()) => return Ok(shape),
                Some((scratch, stored)) if stored.start + (self.window.len() as u64) < stored.end => {
                    let wanted = self.shape.end + shape.map_or(window, |shape| shape.end.max(window));
                    stored.start += std::mem::take(&mut self.at) as u64;
                    self.window = scratch.read(stored.start..stored.end.min(stored.start + wanted as u64))?.into();
                }
                _ => return Ok(None),
            }
        }
    }

    /// Moves to the next record, and returns its code against the one before.
    #[inline]
    fn advance(&mut self, run: usize, window: usize) -> Result<Code> {
        let Some(shape) = self.peek(window)? else { return Ok(ENDED | run as Code) };
        let next = self.at + self.shape.end;
        let key = Record::new(&self.window[next..], shape).sort_key();
        let code = match difference(key, self.record().sort_key(), 0) {
            Some((column, word, _)) => code(column, word, run),
            None => SAME | run as Code,
        };
        (self.at, self.shape) = (next, shape);
        Ok(code)
    }
}

/// The records of several runs in order. Of equal keys, that of the earlier run comes first.
pub(crate) struct Merge<'a> {
    cursors: Vec<Cursor<'a>>,
    /// The winner, then the loser at each inner node. Run `n` is the leaf `cursors.len() + n`.
    tree: Vec<Code>,
    window: usize,
    monitor: &'a Monitor,
    piece: Vec<u8>,
    /// How many have been given.
    pub records: u64,
}

impl<'a> Merge<'a> {
    /// Reads `window` bytes at a time of each run on disk.
    pub(super) fn new(runs: &[Run<'a>], window: usize, monitor: &'a Monitor) -> Result<Merge<'a>> {
        let cursor = |run: &Run<'a>| {
            let (bytes, stored) = match run.clone() {
                Run::Memory(bytes) => (bytes, None),
                Run::Disk(scratch, range) => (&[][..], Some((scratch, range))),
            };
            // It starts on an empty record, whose key is the least of all.
            Cursor { window: bytes.into(), at: 0, shape: Shape::default(), stored }
        };
        let (cursors, count) = (runs.iter().map(cursor).collect(), runs.len());
        let tree = vec![ENDED; count.max(1)];
        let mut merge = Merge { cursors, tree, window, monitor, piece: Vec::new(), records: 0 };
        let mut winners = vec![ENDED; 2 * count.max(1)];
        for (run, cursor) in merge.cursors.iter_mut().enumerate() {
            winners[count + run] = cursor.advance(run, window)?;
        }
        for node in (1..count).rev() {
            (winners[node], merge.tree[node]) = merge.play(winners[2 * node], winners[2 * node + 1]);
        }
        merge.tree[0] = winners[1];
        Ok(merge)
    }

    /// The winner and the loser.
    #[inline]
    fn play(&self, a: Code, b: Code) -> (Code, Code) {
        let (first, second) = (a.min(b), a.max(b));
        if a ^ b > RUN || matches!(a & !RUN, SAME | ENDED) { (first, second) } else { self.settle(first, second) }
    }

    /// Plays two codes that differ only in their runs, of which `first` has the earlier.
    fn settle(&self, first: Code, second: Code) -> (Code, Code) {
        let run = |code: Code| (code & RUN) as usize;
        let key = |code: Code| self.cursors[run(code)].record().sort_key();
        let (column, shared) = (!((first >> 96) as u32) as usize, (first >> 32) as u64);
        match if is_last(shared) { None } else { difference(key(first), key(second), column + 1) } {
            None => (first, SAME | second & RUN),
            Some((column, a, b)) if a < b => (first, code(column, b, run(second))),
            Some((column, a, _)) => (second, code(column, a, run(first))),
        }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        if self.records > 0 && self.tree[0] < ENDED {
            let run = (self.tree[0] & RUN) as usize;
            let mut winner = self.cursors[run].advance(run, self.window)?;
            // A run that repeats its key wins again, and the codes that it has beaten stay right.
            let mut node = if winner > RUN { (self.cursors.len() + run) / 2 } else { 0 };
            while node > 0 {
                (winner, self.tree[node]) = self.play(winner, self.tree[node]);
                node /= 2;
            }
            self.tree[0] = winner;
        }
        if self.tree[0] >= ENDED {
            return Ok(None);
        }
        self.records += 1;
        if self.records.is_multiple_of(1 << 14) {
            self.monitor.check()?;
        }
        Ok(Some(self.cursors[(self.tree[0] & RUN) as usize].record()))
    }

    /// This part of each of the next records. Empty at the end.
    pub(super) fn piece(&mut self, part: impl Fn(Record<'_>) -> &[u8]) -> Result<&[u8]> {
        let mut piece = std::mem::take(&mut self.piece);
        piece.clear();
        while piece.len() < PIECE
            && let Some(record) = self.next()?
        {
            piece.extend_from_slice(part(record));
        }
        self.piece = piece;
        Ok(&self.piece)
    }
}

impl Feed for Merge<'_> {
    fn next(&mut self) -> Result<&[u8]> {
        self.piece(|record| record.line())
    }
}
