//! Arrow values of any type as printable text.

use std::borrow::Cow;
use std::fmt::{self, Write};

use arrow_array::{Array, ArrayRef};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::FieldRef;

use crate::Error;
use crate::text::{Texts, printable};

pub(crate) const NULL: &str = "(null)";

/// Columns of text, all of one length.
pub(crate) struct Cells {
    pub fields: Vec<FieldRef>,
    pub columns: Vec<Texts>,
    rows: usize,
    /// A longer value is cut after about this many bytes, so that a list of a million events costs nothing.
    longest: usize,
}

impl Cells {
    pub fn new(fields: &[FieldRef], longest: usize) -> Cells {
        Cells { fields: fields.to_vec(), columns: vec![Texts::default(); fields.len()], rows: 0, longest }
    }

    /// Appends the given rows of the leading `arrays`.
    pub fn extend(
        &mut self,
        arrays: &[ArrayRef],
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Result<(), Error> {
        let mut value = Capped { text: String::new(), longest: self.longest };
        for (column, array) in self.columns.iter_mut().zip(arrays) {
            let formatter = formatter(array)?;
            for row in rows.clone() {
                value.text.clear();
                // Only the cap fails this: a value that Arrow cannot format is shown as the reason why.
                if write!(value, "{}", formatter.value(row)).is_err() {
                    value.text.push('…');
                }
                column.push(&printable(&value.text));
            }
        }
        self.rows += rows.len();
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.fields.iter().map(|field| printable(field.name()))
    }

    /// What goes above the labels.
    pub fn heading(&self) -> String {
        self.names().collect::<Vec<_>>().join(" · ")
    }

    /// The row as the name of a bar, a series or a session. Never blank.
    pub fn label(&self, row: usize) -> Cow<'_, str> {
        fn part(column: &Texts, row: usize) -> &str {
            Some(column.get(row)).filter(|text| !text.is_empty()).unwrap_or("(empty)")
        }
        match &self.columns[..] {
            [] => Cow::Borrowed("all rows"),
            [only] => Cow::Borrowed(part(only, row)),
            columns => Cow::Owned(columns.iter().map(|column| part(column, row)).collect::<Vec<_>>().join(" · ")),
        }
    }
}

pub(crate) fn formatter(array: &dyn Array) -> Result<ArrayFormatter<'_>, Error> {
    const OPTIONS: FormatOptions = FormatOptions::new().with_null(NULL);
    Ok(ArrayFormatter::try_new(array, &OPTIONS)?)
}

/// A string that refuses to grow once it has `longest` bytes.
struct Capped {
    text: String,
    longest: usize,
}

impl Write for Capped {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let kept = more.ceil_char_boundary(self.longest.saturating_sub(self.text.len()));
        self.text.push_str(&more[..kept]);
        if kept == more.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
