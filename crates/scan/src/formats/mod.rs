//! One module a format. Each cuts a chunk into records and finds the wanted values in them.

pub(crate) mod access_log;
pub(crate) mod delimited;
pub(crate) mod json;
pub(crate) mod lines;
pub(crate) mod pagecounts;
pub(crate) mod pattern;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::rows::{Cell, Rows};
use crate::simd::Keys;
use crate::text::Text;
use crate::value::DecimalMark;
use crate::{Error, Format};

/// How one file is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout(pub(crate) Body);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Body {
    JsonLines,
    /// An array or pretty-printed values, which [`json::Unfold`] turns into lines.
    JsonDocuments,
    Delimited(delimited::Dialect),
    Pagecounts,
    AccessLog,
    Pattern(String),
    Text,
}

impl Layout {
    pub fn format(&self) -> Format {
        match &self.0 {
            Body::JsonLines | Body::JsonDocuments => Format::Json,
            Body::Delimited(dialect) if dialect.delimiter == b'\t' => Format::Tsv,
            Body::Delimited(_) => Format::Csv,
            Body::Pagecounts => Format::Pagecounts,
            Body::AccessLog => Format::AccessLog,
            Body::Pattern(_) | Body::Text => Format::Text,
        }
    }

    /// Whether this is a delimited file whose first row is data.
    pub fn lacks_header(&self) -> bool {
        matches!(&self.0, Body::Delimited(dialect) if dialect.header.is_empty())
    }

    /// The byte that stands for a line end of the file, once it has been read.
    pub(crate) fn line_mark(&self) -> u8 {
        if self.0 == Body::JsonDocuments { json::Unfold::LINE_MARK } else { b'\n' }
    }

    /// The length of the whole records at the start of `text`, if there are any.
    pub(crate) fn whole_records(&self, text: &[u8], field_ends: &mut Vec<u32>) -> Option<usize> {
        match &self.0 {
            Body::Delimited(dialect) => delimited::whole_records(text, dialect.delimiter, field_ends),
            _ => memchr::memrchr(b'\n', text).map(|end| end + 1),
        }
    }

    pub(crate) fn syntax(&self) -> Syntax {
        match &self.0 {
            Body::JsonLines | Body::JsonDocuments => Syntax::Json,
            Body::Delimited(dialect) => Syntax::Bare(dialect.decimal_mark),
            _ => Syntax::Bare(DecimalMark::Point),
        }
    }

    /// The columns of a format other than JSON.
    pub(crate) fn columns(&self) -> Result<Vec<FlatColumn>, Error> {
        Ok(match &self.0 {
            Body::JsonLines | Body::JsonDocuments => Vec::new(),
            Body::Delimited(dialect) => dialect.columns.clone(),
            Body::Pagecounts => pagecounts::columns(),
            Body::AccessLog => access_log::columns(),
            Body::Pattern(pattern) => pattern::Pattern::new(pattern)?.columns(),
            Body::Text => vec![FlatColumn::new("line", Nature::Text)],
        })
    }

    /// A splitter that puts the value at `paths[i]` in cell `i` of each row.
    pub(crate) fn splitter(
        &self,
        paths: &[Vec<String>],
        others: &Others,
        depth: Depth,
    ) -> Result<Box<dyn Splitter>, Error> {
        let slots = || Ok::<_, Error>(Slots::new(&self.columns()?, paths, others));
        Ok(match &self.0 {
            Body::JsonLines | Body::JsonDocuments => json::splitter(paths, others, depth),
            Body::Delimited(dialect) => Box::new(delimited::Splitter::new(dialect.clone(), slots()?)),
            Body::Pagecounts => Box::new(lines::Splitter::new(pagecounts::Pagecounts, slots()?)),
            Body::AccessLog => Box::new(lines::Splitter::new(access_log::AccessLog, slots()?)),
            Body::Pattern(pattern) => Box::new(lines::Splitter::new(pattern::Pattern::new(pattern)?, slots()?)),
            Body::Text => Box::new(lines::Splitter::new(lines::WholeLine, slots()?)),
        })
    }
}

/// How the text of a cell is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Json,
    Bare(DecimalMark),
}

/// Whether objects and lists are looked into, which takes every mark of a chunk of JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    Flat,
    Nested,
}

/// What to make of top-level fields that are not asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Others {
    #[default]
    Ignore,
    /// The answer shows every field, so one that is not among these is a misfit.
    Expect(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FlatColumn {
    pub name: String,
    pub nature: Nature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Nature {
    /// Its values decide its type.
    Guessed,
    /// Text, whatever it looks like.
    Text,
    /// It exists only if it has a value somewhere, like the one after a trailing separator.
    Optional,
}

impl FlatColumn {
    pub fn new(name: impl Into<String>, nature: Nature) -> FlatColumn {
        FlatColumn { name: name.into(), nature }
    }
}

pub(crate) trait Splitter: Send {
    /// Starts on a chunk, which ends with a line feed.
    fn start(&mut self, chunk: &Text);

    /// Adds records until `rows` is full or the chunk ends, and returns whether any are left.
    fn fill(&mut self, text: &[u8], rows: &mut Rows) -> bool;

    /// How the keys in a chunk of JSON are written, if that is known.
    fn keys(&self) -> Keys {
        Keys::Unusual
    }

    /// The positions of all marks in a chunk of JSON, if they were found.
    fn tape(&self) -> &[u32] {
        &[]
    }
}

/// Where the fields of a flat format go in a row.
pub(crate) struct Slots {
    /// For each cell of a row, the field that fills it. A file may lack a column that others have.
    sources: Vec<usize>,
    /// Fields in which a value is a misfit.
    unexpected: Vec<usize>,
    /// The file has a column that the answer would lack.
    is_misfit: bool,
    /// The fields of the current record, and one more that stays absent.
    pub fields: Vec<Cell>,
}

impl Slots {
    fn new(columns: &[FlatColumn], paths: &[Vec<String>], others: &Others) -> Slots {
        let places: hashbrown::HashMap<&str, usize> =
            columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
        let place = |path: &Vec<String>| places.get(path[0].as_str()).filter(|_| path.len() == 1).copied();
        let unexpected: Vec<usize> = match others {
            Others::Ignore => Vec::new(),
            Others::Expect(names) => {
                let names: hashbrown::HashSet<&String> = names.iter().collect();
                (0..columns.len()).filter(|&index| !names.contains(&columns[index].name)).collect()
            }
        };
        Slots {
            sources: paths.iter().map(|path| place(path).unwrap_or(columns.len())).collect(),
            is_misfit: unexpected.iter().any(|&index| columns[index].nature != Nature::Optional),
            unexpected,
            fields: vec![Default::default(); columns.len() + 1],
        }
    }

    pub fn width(&self) -> usize {
        self.fields.len() - 1
    }

    fn may_surprise(&self) -> bool {
        self.is_misfit || !self.unexpected.is_empty()
    }

    /// Whether a record with these fields has one that the answer would lack.
    #[inline(always)]
    fn is_surprise(&self, cell_of: impl Fn(usize) -> Cell) -> bool {
        self.is_misfit || self.unexpected.iter().any(|&field| !cell_of(field).is_absent())
    }

    /// Makes a row of the current fields, each passed through `finish`.
    #[inline(always)]
    pub fn accept(&self, record: Range<usize>, rows: &mut Rows, finish: impl Fn(Cell) -> Cell) {
        if self.is_surprise(|field| finish(self.fields[field])) {
            rows.surprise();
        }
        for (cell, &field) in rows.next_row().iter_mut().zip(&self.sources) {
            *cell = finish(self.fields[field]);
        }
        rows.accept(record);
    }
}

/// The lines by which a format is recognised: the first few that are not blank, without their ends.
fn first_lines(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', head).chain([head.len()]);
    let lines = ends.map(move |end| head[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end());
    lines.filter(|line| !line.is_empty()).take(50)
}
