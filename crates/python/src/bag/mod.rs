//! JSON Lines for `headrig.bag`, whose answers and exceptions must be those of `json.loads` on each line.
//!
//! Everything here accepts a subset of what Python does, and reports no errors. For anything else, be it damage,
//! `NaN` or a missing key, it returns `None`, and the package runs Dask's own code on that partition.

pub(crate) mod columns;
mod json;
pub(crate) mod records;
mod source;
pub(crate) mod tally;

use pyo3::prelude::*;

use json::Members;
use source::Source;

/// A chain of `pluck`s: the keys, and the last one's default as JSON.
#[derive(FromPyObject)]
pub(crate) struct Path(Vec<String>, Option<String>);

impl Path {
    /// Checks every line, and gives `take` the JSON text of the value at this path.
    fn each_value(&self, sources: Vec<Source>, mut take: impl FnMut(&str) -> Option<()>) -> Option<()> {
        let mut levels: Vec<Members<bool>> = self.0.iter().map(|_| Members::default()).collect();
        source::each_line(sources, |text, start| {
            let (value, end) = self.find(&mut levels, text, start)?;
            take(value).map(|()| end)
        })
    }

    /// Returns the value, and the end of the record that starts at `start`.
    #[inline]
    fn find<'a>(&'a self, levels: &mut [Members<bool>], text: &'a str, start: usize) -> Option<(&'a str, usize)> {
        let Path(keys, default) = self;
        if keys.is_empty() {
            let end = json::skip(text, start, 0)?;
            return Some((text.get(start..end)?, end));
        }
        let (mut value, mut record_end) = (start..start, None);
        for (depth, (key, members)) in keys.iter().zip(levels).enumerate() {
            // Of a repeated key, the last counts.
            let mut found = None;
            let end = members.each(
                text,
                value.start,
                |name| Some(name == key),
                |&is_wanted, start| {
                    let end = json::skip(text, start, 1)?;
                    if is_wanted {
                        found = Some(start..end);
                    }
                    Some(end)
                },
            )?;
            let end = *record_end.get_or_insert(end);
            match found {
                Some(found) => value = found,
                None => return default.as_deref().filter(|_| depth + 1 == keys.len()).map(|default| (default, end)),
            }
        }
        text.get(value).zip(record_end)
    }
}

#[pyfunction]
pub(crate) fn count(py: Python<'_>, sources: Vec<Source>, path: Path) -> Option<u64> {
    let mut count = 0;
    let add = |_: &str| {
        count += 1;
        Some(())
    };
    py.detach(|| path.each_value(sources, add)).map(|()| count)
}
