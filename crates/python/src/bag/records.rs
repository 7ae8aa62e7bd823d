//! Python's own objects for JSON Lines, made one line at a time, so that an exception comes where it would in Dask.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::Path;
use super::json::{self, Members};
use super::source::Source;

const RECENT_STRINGS: usize = 1 << 12;
const LONGEST_RECENT: usize = 96;

/// An iterator of `json.loads(line)`.
#[pyclass(module = "headrig._native")]
pub(crate) struct Records {
    /// Has no `\r` but in `\r\n`.
    text: String,
    at: usize,
    members: Members<Py<PyString>>,
    builder: Builder,
}

impl Records {
    pub(super) fn new(text: String) -> Records {
        Records { text, at: 0, members: Members::default(), builder: Builder::default() }
    }

    fn parse<'py>(&mut self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        let (Records { text, at, members, builder }, mut record) = (self, None);
        *at = json::line(text, *at, |start| {
            let (value, end) = if json::byte(text, start)? == b'{' {
                let dict = PyDict::new(py);
                let end = members.each(
                    text,
                    start,
                    |key| Some(PyString::new(py, key).unbind()),
                    |key, start| {
                        let (value, end) = builder.value(py, text, start, 1)?;
                        dict.set_item(key, value).ok().map(|()| end)
                    },
                )?;
                (dict.into_any(), end)
            } else {
                builder.value(py, text, start, 0)?
            };
            record = Some(value);
            Some(end)
        })?;
        record
    }

    pub(super) fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.at == self.text.len() {
            return Ok(None);
        }
        if let Some(record) = self.parse(py) {
            return Ok(Some(record));
        }
        let line = self.text[self.at..].split_inclusive('\n').next().unwrap_or_default();
        self.at += line.len();
        py.import("json")?.call_method1("loads", (line.replace("\r\n", "\n"),)).map(Some)
    }
}

#[pymethods]
impl Records {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.next(py)
    }
}

/// Makes values from one text, and shares the strings that it repeats.
#[derive(Default)]
struct Builder {
    /// By hash: where a string was last seen in the text, and its object.
    recent: Vec<Option<(Range<usize>, Py<PyString>)>>,
}

impl Builder {
    /// Returns the value and its end.
    fn value<'py>(
        &mut self,
        py: Python<'py>,
        text: &str,
        at: usize,
        depth: usize,
    ) -> Option<(Bound<'py, PyAny>, usize)> {
        let first = json::byte(text, at)?;
        if first == b'{' {
            let dict = PyDict::new(py);
            let end = json::object(text, at, depth, |key, start| {
                let key = self.string(py, text, key)?;
                let (value, end) = self.value(py, text, start, depth + 1)?;
                dict.set_item(key, value).ok().map(|()| end)
            })?;
            return Some((dict.into_any(), end));
        }
        if first == b'[' {
            let list = PyList::empty(py);
            let end = json::array(text, at, depth, |start| {
                let (value, end) = self.value(py, text, start, depth + 1)?;
                list.append(value).ok().map(|()| end)
            })?;
            return Some((list.into_any(), end));
        }
        let end = json::skip(text, at, depth)?;
        let written = text.get(at..end)?;
        let value = match first {
            b'"' => self.string(py, text, written)?.into_any(),
            b'n' => py.None().into_bound(py),
            b't' | b'f' => (first == b't').into_bound_py_any(py).ok()?,
            _ if json::is_float(written) => fast_float2::parse::<f64, _>(written).ok()?.into_bound_py_any(py).ok()?,
            _ => match written.parse::<i64>() {
                Ok(small) => small.into_bound_py_any(py).ok()?,
                Err(_) => written.parse::<i128>().ok()?.into_bound_py_any(py).ok()?,
            },
        };
        Some((value, end))
    }

    /// `written` is a part of `text`.
    #[inline]
    fn string<'py>(&mut self, py: Python<'py>, text: &str, written: &str) -> Option<Bound<'py, PyString>> {
        let make = || json::unquote(written).map(|string| PyString::new(py, &string));
        if written.len() > LONGEST_RECENT {
            return make();
        }
        if self.recent.is_empty() {
            self.recent.resize_with(RECENT_STRINGS, || None);
        }
        let slot = &mut self.recent[FixedState::default().hash_one(written) as usize % RECENT_STRINGS];
        if let Some((_, string)) = slot.as_ref().filter(|(seen, _)| text.get(seen.clone()) == Some(written)) {
            return Some(string.bind(py).clone());
        }
        let (string, start) = (make()?, written.as_ptr().addr() - text.as_ptr().addr());
        if let Some((_, older)) = slot.replace((start..start + written.len(), string.clone().unbind())) {
            older.drop_ref(py);
        }
        Some(string)
    }
}

/// The values at `path`, in one or more iterators. Like Dask, this decodes all the text before it gives any.
#[pyfunction]
pub(crate) fn records(py: Python<'_>, sources: Vec<Source>, path: Path) -> Option<Vec<Records>> {
    let texts = py.detach(|| {
        if path.0.is_empty() {
            return sources.into_iter().map(whole_text).collect();
        }
        let mut values = String::new();
        path.each_value(sources, |value| {
            values.extend([value, "\n"]);
            Some(())
        })?;
        Some(vec![values])
    })?;
    Some(texts.into_iter().map(Records::new).collect())
}

fn whole_text(source: Source) -> Option<String> {
    let mut text = String::new();
    source.each_chunk(|chunk| {
        // To Python, a `\r` on its own ends a line.
        let mut returns = memchr::memchr_iter(b'\r', chunk.as_bytes());
        returns.all(|at| json::byte(chunk, at + 1) == Some(b'\n')).then(|| text.push_str(chunk))
    })?;
    Some(text)
}
