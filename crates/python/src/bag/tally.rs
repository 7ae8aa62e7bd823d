//! Counts values by how they are written. Python's own equality then joins `1`, `1.0` and `true`, as it does in Dask.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use super::Path;
use super::records::Records;
use super::source::Source;

/// One for all tallies, so that merging them hashes nothing again.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

struct Entry {
    written: Range<usize>,
    hash: u64,
    count: u64,
}

/// How often each value occurs, in order of first appearance.
#[pyclass(frozen, module = "headrig._native")]
#[derive(Default)]
pub(crate) struct Tally {
    /// A line for each entry.
    text: String,
    entries: Vec<Entry>,
    index: HashTable<usize>,
}

impl Tally {
    #[inline]
    fn add(&mut self, value: &str, hash: u64, count: u64) {
        let Tally { text, entries, index } = self;
        let is_same = |entry: &Entry| entry.hash == hash && text.as_bytes()[entry.written.clone()] == *value.as_bytes();
        if let Some(&found) = index.find(hash, |&other| is_same(&entries[other])) {
            entries[found].count += count;
            return;
        }
        index.insert_unique(hash, entries.len(), |&other| entries[other].hash);
        entries.push(Entry { written: text.len()..text.len() + value.len(), hash, count });
        text.extend([value, "\n"]);
    }
}

#[pymethods]
impl Tally {
    #[staticmethod]
    fn of(py: Python<'_>, sources: Vec<Source>, path: Path) -> Option<Tally> {
        let mut tally = Tally::default();
        // A list or a dict cannot be a key.
        let add = |value: &str| (!value.starts_with(['[', '{'])).then(|| tally.add(value, HASHER.hash_one(value), 1));
        py.detach(|| path.each_value(sources, add)).map(|()| tally)
    }

    #[staticmethod]
    fn merge(py: Python<'_>, parts: Vec<Py<Tally>>) -> Tally {
        let mut merged = Tally::default();
        py.detach(|| {
            for part in parts.iter().map(Py::get) {
                part.entries
                    .iter()
                    .for_each(|entry| merged.add(&part.text[entry.written.clone()], entry.hash, entry.count));
            }
        });
        merged
    }

    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (dict, mut values) = (PyDict::new(py), Records::new(self.text.clone()));
        for entry in &self.entries {
            let value = values.next(py)?;
            let earlier: u64 = dict.get_item(&value)?.map_or(Ok(0), |count| count.extract())?;
            dict.set_item(value, earlier + entry.count)?;
        }
        Ok(dict)
    }

    /// A tally that leaves its process arrives as a plain dict.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyDict>,))> {
        Ok((py.get_type::<PyDict>(), (self.to_dict(py)?,)))
    }

    /// A Dask worker spills by this figure.
    fn __sizeof__(&self) -> usize {
        self.text.capacity() + self.entries.capacity() * size_of::<Entry>() + self.index.allocation_size()
    }
}
