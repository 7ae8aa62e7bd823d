//! Gathers a map task's records, and turns each bufferful into a spill.

use super::record::{Record, Records, is_last, word};
use super::{Merge, Run, Shuffle, Spill};
use crate::plan::Plan;
use crate::{Result, Sink};

/// A word of a record's sort key in the upper half, and the record's offset in the lower. Sorting plain numbers is
/// fast, touches no record, and keeps equal keys in the order in which they came.
type Entry = u128;

/// Makes the records of one run into those that take its place.
type Combiner<'a> = &'a dyn Fn(&mut Merge, &mut Records) -> Result<()>;

pub(crate) struct Sorter<'a, 's> {
    plan: &'a Plan,
    shuffle: &'s Shuffle<'s>,
    combiner: Option<Combiner<'a>>,
    limit: usize,
    gathered: Records<'a>,
    /// For each reducer, its gathered records.
    entries: Vec<Vec<Entry>>,
    count: usize,
    spills: Vec<Spill<'s>>,
    records: u64,
}

impl<'a, 's> Sorter<'a, 's> {
    pub fn new(plan: &'a Plan, shuffle: &'s Shuffle<'s>, combiner: Option<Combiner<'a>>) -> Sorter<'a, 's> {
        let limit = shuffle.sort_buffer();
        let (gathered, entries) = (Records::new(plan, limit), vec![Vec::new(); plan.reducers]);
        Sorter { plan, shuffle, combiner, limit, gathered, entries, count: 0, spills: Vec::new(), records: 0 }
    }

    /// The spills, and how many records went into them.
    pub fn finish(mut self) -> Result<(Vec<Spill<'s>>, u64)> {
        if self.count > 0 {
            self.spill()?;
        }
        Ok((self.spills, self.records))
    }

    fn spill(&mut self) -> Result<()> {
        let gathered = &self.gathered.bytes;
        let (mut sorted, mut bounds) = (Vec::with_capacity(gathered.len()), vec![0]);
        for mut entries in self.entries.iter_mut().map(std::mem::take) {
            sort(&mut entries, gathered);
            entries.iter().for_each(|&entry| sorted.extend_from_slice(record(gathered, entry).stored()));
            bounds.push(sorted.len());
        }
        self.gathered.bytes.clear();
        self.records += std::mem::take(&mut self.count) as u64;
        if let Some(combiner) = self.combiner {
            (sorted, bounds) = self.combine(combiner, &sorted, &bounds)?;
        }
        self.spills.push(self.shuffle.keep(sorted, bounds)?);
        Ok(())
    }

    fn combine(&self, combiner: Combiner, sorted: &[u8], bounds: &[usize]) -> Result<(Vec<u8>, Vec<usize>)> {
        let (mut combined, mut new_bounds) = (Records::new(self.plan, 0), vec![0]);
        for run in bounds.windows(2).map(|run| &sorted[run[0]..run[1]]) {
            let start = combined.bytes.len();
            if !run.is_empty() {
                combiner(&mut Merge::new(&[Run::Memory(run)], 0, &self.shuffle.host.monitor)?, &mut combined)?;
            }
            if !super::record::is_sorted(&combined.bytes[start..]) {
                self.shuffle.warn_of_disorder();
            }
            new_bounds.push(combined.bytes.len());
        }
        combined.bytes.shrink_to_fit();
        Ok((combined.bytes, new_bounds))
    }
}

impl Sink for Sorter<'_, '_> {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let reducer = self.plan.partitioner.part(key, self.plan.reducers);
        self.entries[reducer].push(self.gathered.bytes.len() as Entry);
        self.gathered.put(key, value)?;
        self.count += 1;
        // A list that doubles as it grows may take twice what it holds.
        let taken = self.gathered.bytes.len() + self.count * 2 * size_of::<Entry>();
        if taken >= self.limit { self.spill() } else { Ok(()) }
    }
}

#[inline]
fn record(records: &[u8], entry: Entry) -> Record<'_> {
    Record::first(&records[entry as u64 as usize..])
}

/// Sorts by the first word of each key, then each stretch of equal words by the next.
fn sort(entries: &mut [Entry], records: &[u8]) {
    let key = |entry: &Entry| record(records, *entry).sort_key();
    // Logs often come sorted, and for those that do not, this ends at once.
    if entries.is_sorted_by_key(key) {
        return;
    }
    let mut unsorted = vec![(entries, 0)];
    while let Some((entries, column)) = unsorted.pop() {
        for entry in entries.iter_mut() {
            *entry = Entry::from(word(key(entry), column)) << 64 | Entry::from(*entry as u64);
        }
        entries.sort_unstable();
        let ties = entries.chunk_by_mut(|a, b| a >> 64 == b >> 64);
        unsorted
            .extend(ties.filter(|tie| tie.len() > 1 && !is_last((tie[0] >> 64) as u64)).map(|tie| (tie, column + 1)));
    }
}
