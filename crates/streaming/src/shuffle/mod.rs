//! Sorts what the mappers print, and gives each reducer its part, within the memory limit.
//!
//! A map task's [`Sorter`] gathers records until its buffer is full, sorts them, and leaves them as a [`Spill`]: one
//! sorted run for each reducer, in memory while there is room and else on disk. A reducer reads a [`Merge`] of its
//! runs. Both steps are stable, so the values of a key stay in input order, whatever the threads and the memory.

mod merge;
mod record;
mod sort;

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

use headrig::internal::{Host, Scratch};

pub(crate) use merge::Merge;
pub(crate) use record::Records;
pub(crate) use sort::Sorter;

use crate::{PIECE, Result, lock};

/// A larger buffer sorts more slowly, and saves little in the merge.
const SORT_BUFFER: Range<usize> = 64 << 10..32 << 20;
/// How much of a run on disk is read at once.
const WINDOW: Range<usize> = 16 << 10..PIECE;

/// What the process takes before it has any records: its code, its threads, and the allocator's large pages.
const FIXED: usize = 48 << 20;

/// Shares out the memory beyond [`FIXED`]: a quarter to the spills that stay in it, and at most a quarter to
/// the tasks at work. The rest is left for their pipes' buffers, and for what the allocator holds back.
pub(crate) struct Shuffle<'a> {
    host: &'a Host,
    quarter: usize,
    resident: AtomicUsize,
    scratch: Mutex<Option<Scratch>>,
    disorder: Once,
}

/// Some output of one map task.
pub(crate) struct Spill<'a> {
    place: Place<'a>,
    /// The run of reducer `n` is `bounds[n]..bounds[n + 1]`.
    bounds: Vec<usize>,
}

enum Place<'a> {
    Memory(Resident<'a>),
    /// With the offset at which it starts.
    Disk(Scratch, u64),
}

/// Bytes that count against the limit until they are dropped, as those of a failed attempt are.
struct Resident<'a>(Vec<u8>, &'a AtomicUsize);

impl Drop for Resident<'_> {
    fn drop(&mut self) {
        self.1.fetch_sub(self.0.capacity(), Relaxed);
    }
}

/// Sorted records.
#[derive(Clone)]
enum Run<'a> {
    Memory(&'a [u8]),
    Disk(Scratch, Range<u64>),
}

impl<'a> Shuffle<'a> {
    pub fn new(host: &'a Host) -> Shuffle<'a> {
        let quarter = host.memory().saturating_sub(FIXED).max(host.memory() / 4) / 4;
        Shuffle { host, quarter, resident: AtomicUsize::new(0), scratch: Mutex::default(), disorder: Once::new() }
    }

    fn task_share(&self) -> usize {
        self.quarter / self.host.threads
    }

    /// A sorter also needs room for the sorted copy of its buffer, and for what a combiner makes of that.
    fn sort_buffer(&self) -> usize {
        (self.task_share() / 3).clamp(SORT_BUFFER.start, SORT_BUFFER.end)
    }

    fn keep(&self, bytes: Vec<u8>, bounds: Vec<usize>) -> Result<Spill<'_>> {
        let with_these = |held: usize| Some(held + bytes.capacity()).filter(|&held| held <= self.quarter);
        if self.resident.try_update(Relaxed, Relaxed, with_these).is_ok() {
            return Ok(Spill { place: Place::Memory(Resident(bytes, &self.resident)), bounds });
        }
        let scratch = match &mut *lock(&self.scratch) {
            Some(scratch) => scratch.clone(),
            none => none.insert(Scratch::new(&self.host.temp_dir)?).clone(),
        };
        let start = scratch.append(&bytes)?.start;
        Ok(Spill { place: Place::Disk(scratch, start), bounds })
    }

    /// Hadoop does not sort a combiner's output again, and gives no sign of what that does to the answer.
    fn warn_of_disorder(&self) {
        const WARNING: &str =
            "the combiner prints its keys out of order, so a reducer may meet one key in several places";
        self.disorder.call_once(|| self.host.monitor.notice(WARNING));
    }

    /// How many bytes have not stayed in memory.
    pub fn spilled(&self) -> u64 {
        lock(&self.scratch).as_ref().map_or(0, Scratch::len)
    }

    /// The records of one reducer. If they lie in more runs than there is room to read, neighbours are merged first.
    pub fn merge<'s>(&'s self, spills: &'s [Spill], reducer: usize) -> Result<Merge<'s>> {
        let mut runs: Vec<Run> = spills.iter().filter_map(|spill| spill.run(reducer)).collect();
        let (room, monitor) = (self.task_share() / 2, &*self.host.monitor);
        let most = (room / WINDOW.start).max(4);
        let on_disk = |runs: &[Run]| runs.iter().filter(|run| matches!(run, Run::Disk(..))).count();
        while on_disk(&runs) > most {
            let scratch = Scratch::new(&self.host.temp_dir)?;
            let join = |group: &[Run]| {
                let (start, mut merge) = (scratch.len(), Merge::new(group, WINDOW.start, monitor)?);
                while let piece @ [_, ..] = merge.piece(|record| record.stored())? {
                    scratch.append(piece)?;
                }
                Ok(Run::Disk(scratch.clone(), start..scratch.len()))
            };
            runs = runs.chunks(most).map(join).collect::<Result<_>>()?;
        }
        Merge::new(&runs, (room / on_disk(&runs).max(1)).clamp(WINDOW.start, WINDOW.end), monitor)
    }
}

impl Spill<'_> {
    fn run(&self, reducer: usize) -> Option<Run<'_>> {
        let (start, end) = (self.bounds[reducer], self.bounds[reducer + 1]);
        (start < end).then(|| match &self.place {
            Place::Memory(bytes) => Run::Memory(&bytes.0[start..end]),
            Place::Disk(scratch, base) => Run::Disk(scratch.clone(), base + start as u64..base + end as u64),
        })
    }
}
