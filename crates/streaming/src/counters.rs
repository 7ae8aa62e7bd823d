//! What a job has counted.

use std::collections::BTreeMap;
use std::fmt;

use headrig_views::printable;

/// The group of the counters that every job has.
pub(crate) const FRAMEWORK: &str = "Map-Reduce Framework";

/// Totals by group and name, over the attempts that succeeded. They are shown as Hadoop shows them.
#[derive(Clone, Debug, Default)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    /// Zero for one that was never counted.
    pub fn get(&self, group: &str, name: &str) -> i64 {
        self.0.get(group).and_then(|group| group.get(name)).copied().unwrap_or(0)
    }

    pub(crate) fn add(&mut self, group: &str, name: &str, amount: i64) {
        // A task may report once for each record, so a known counter costs no allocation.
        match self.0.get_mut(group).and_then(|group| group.get_mut(name)) {
            Some(total) => *total = total.wrapping_add(amount),
            None => drop(self.0.entry(group.into()).or_default().insert(name.into(), amount)),
        }
    }

    pub(crate) fn merge(&mut self, other: &Counters) {
        for (group, counters) in &other.0 {
            counters.iter().for_each(|(name, &amount)| self.add(group, name, amount));
        }
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Counters: {}", self.0.values().map(BTreeMap::len).sum::<usize>())?;
        for (group, counters) in &self.0 {
            write!(f, "\n\t{}", printable(group))?;
            counters.iter().try_for_each(|(name, total)| write!(f, "\n\t\t{}={total}", printable(name)))?;
        }
        Ok(())
    }
}
