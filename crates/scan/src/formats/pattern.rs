//! Lines that a regular expression takes apart: each named group is a column.

use std::ops::Range;

use regex::{CaptureLocations, Regex};

use super::lines::LineFormat;
use super::{FlatColumn, Nature};
use crate::Error;
use crate::rows::Cell;

pub(crate) struct Pattern {
    regex: Regex,
    found: CaptureLocations,
    named_groups: Vec<usize>,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Pattern, Error> {
        const HINT: &str = r"name each column's group, as in --pattern '(?<level>\w+): (?<message>.*)'";
        let regex =
            Regex::new(pattern).map_err(|error| Error::refused(format!("--pattern is not valid: {error}"), HINT))?;
        let named_groups: Vec<usize> =
            regex.capture_names().zip(0..).filter_map(|(name, index)| name.and(Some(index))).collect();
        if named_groups.is_empty() {
            return Err(Error::refused("--pattern has no named group", HINT));
        }
        Ok(Pattern { found: regex.capture_locations(), regex, named_groups })
    }

    pub fn columns(&self) -> Vec<FlatColumn> {
        self.regex.capture_names().flatten().map(|name| FlatColumn::new(name, Nature::Guessed)).collect()
    }
}

impl LineFormat for Pattern {
    fn split(&mut self, text: &[u8], line: Range<usize>, _: &[u32], fields: &mut [Cell]) -> Result<(), &'static str> {
        let start = line.start;
        let line = simdutf8::basic::from_utf8(&text[line]).map_err(|_| crate::text::NOT_UTF8)?;
        self.regex.captures_read(&mut self.found, line).ok_or("the line does not match --pattern")?;
        for (field, &group) in fields.iter_mut().zip(&self.named_groups) {
            *field = self.found.get(group).map_or(Cell::ABSENT, |(from, to)| Cell::bare(start + from..start + to));
        }
        Ok(())
    }
}
