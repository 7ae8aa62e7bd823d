//! The lengths or the durations of sessions, in bins that widen as people count.

use crate::numbers::{percent, whole};
use crate::timeline::{DAY, HOUR, MINUTE, duration};

/// Values below this are tallied one by one, which makes the median exact.
const FINE: usize = DAY as usize;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Events,
    Seconds,
}

impl Unit {
    /// The lowest value of each bin.
    fn edges(self) -> &'static [i64] {
        match self {
            Unit::Events => &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 21, 51, 101, 1_001, 10_001, 100_001],
            #[rustfmt::skip]
            Unit::Seconds => &[
                0, 1, 10, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE,
                HOUR, 2 * HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY,
            ],
        }
    }

    fn bin(self, value: u64) -> usize {
        self.edges().partition_point(|&edge| edge as u64 <= value) - 1
    }

    fn text(self, value: u64) -> String {
        match self {
            Unit::Events => whole(value),
            Unit::Seconds => duration(value),
        }
    }

    fn label(self, bin: usize) -> String {
        let low = self.edges()[bin] as u64;
        match (self, self.edges().get(bin + 1).map(|&edge| edge as u64)) {
            (_, None) => format!("{} or more", self.text(low)),
            (Unit::Events, Some(next)) if next == low + 1 => whole(low),
            (Unit::Events, Some(next)) => format!("{} to {}", whole(low), whole(next - 1)),
            (Unit::Seconds, Some(next)) if low == 0 => format!("under {}", duration(next)),
            (Unit::Seconds, Some(next)) => format!("{} to {}", duration(low), duration(next)),
        }
    }
}

#[derive(serde::Serialize)]
pub(crate) struct Bar {
    pub label: String,
    pub count: u64,
    pub share: String,
}

pub(super) struct Histogram {
    unit: Unit,
    fine: Vec<u64>,
    /// The larger values, by bin.
    coarse: Vec<u64>,
}

impl Histogram {
    pub fn new(unit: Unit) -> Histogram {
        Histogram { unit, fine: vec![0; FINE], coarse: vec![0; unit.edges().len()] }
    }

    pub fn add(&mut self, value: u64) {
        match usize::try_from(value).ok().and_then(|index| self.fine.get_mut(index)) {
            Some(count) => *count += 1,
            None => self.coarse[self.unit.bin(value)] += 1,
        }
    }

    fn total(&self) -> u64 {
        self.fine.iter().chain(&self.coarse).sum()
    }

    /// The lower median, or the bin that holds it if it is too large to have been tallied.
    pub fn median(&self) -> String {
        let (half, mut below) = (self.total().div_ceil(2), 0);
        let middle = self.fine.iter().chain(&self.coarse).position(|count| {
            below += count;
            below >= half
        });
        match middle.unwrap_or(0) {
            value @ ..FINE => self.unit.text(value as u64),
            beyond => self.unit.label(beyond - FINE),
        }
    }

    /// The bins from the first that is used to the last.
    pub fn bars(&self) -> Vec<Bar> {
        let mut counts = self.coarse.clone();
        for (value, count) in self.fine.iter().enumerate().filter(|&(_, &count)| count > 0) {
            counts[self.unit.bin(value as u64)] += count;
        }
        let (total, used) = (self.total(), |count: &u64| *count > 0);
        let bins = counts.iter().position(used).unwrap_or(0)..counts.iter().rposition(used).map_or(0, |last| last + 1);
        bins.map(|bin| Bar { label: self.unit.label(bin), count: counts[bin], share: percent(counts[bin], total) })
            .collect()
    }
}
