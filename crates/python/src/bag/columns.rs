//! The columns of a data frame, straight from JSON Lines.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use headrig::arrow::array::{ArrayRef, BooleanBuilder, Float64Builder, Int64Builder, LargeStringBuilder};
use headrig::arrow::array::{RecordBatch, RecordBatchOptions};
use headrig::arrow::datatypes::{Field, Schema};
use pyo3::prelude::*;

use super::json::{self, Members};
use super::records::Records;
use super::source::{self, Source};
use crate::stream::Stream;

/// A typed column takes only the values that pandas would store unchanged.
enum Column {
    Text(LargeStringBuilder),
    Int(Int64Builder),
    Float(Float64Builder),
    Bool(BooleanBuilder),
    /// JSON Lines, to become Python's objects. A missing value is `NaN`, as in a frame made from dicts.
    Objects(String),
}

impl Column {
    fn of_kind(kind: &str) -> Column {
        match kind {
            "text" => Column::Text(LargeStringBuilder::new()),
            "int" => Column::Int(Int64Builder::new()),
            "float" => Column::Float(Float64Builder::new()),
            "bool" => Column::Bool(BooleanBuilder::new()),
            _ => Column::Objects(String::new()),
        }
    }

    #[inline]
    fn push(&mut self, written: Option<&str>) -> Option<()> {
        match (self, written) {
            (Column::Objects(lines), _) => lines.extend([written.unwrap_or("NaN"), "\n"]),
            (Column::Text(texts), None | Some("null")) => texts.append_null(),
            (Column::Float(floats), None | Some("null")) => floats.append_null(),
            (_, None) => return None,
            (Column::Text(texts), Some(written)) => texts.append_value(json::unquote(written)?),
            (Column::Int(ints), Some(written)) => ints.append_value(written.parse().ok()?),
            (Column::Bool(bools), Some(written)) => bools.append_value(written.parse().ok()?),
            (Column::Float(floats), Some(written)) if json::is_float(written) => {
                floats.append_value(fast_float2::parse(written).ok()?);
            }
            (Column::Float(floats), Some(written)) => {
                floats.append_value(written.parse::<i64>().ok().filter(|int| int.unsigned_abs() <= 1 << 53)? as f64);
            }
        }
        Some(())
    }
}

/// Reads the columns of these names and kinds. Other fields are passed over if `may_drop`.
///
/// Returns the typed columns as a table, and the others in order. A partition without rows is left to pandas.
#[pyfunction]
pub(crate) fn columns(
    py: Python<'_>,
    sources: Vec<Source>,
    kinds: Vec<(String, String)>,
    may_drop: bool,
) -> Option<(Stream, Vec<Records>)> {
    let places: HashMap<&str, usize> = kinds.iter().enumerate().map(|(place, (name, _))| (&**name, place)).collect();
    let mut columns: Vec<Column> = kinds.iter().map(|(_, kind)| Column::of_kind(kind)).collect();
    let (mut members, mut row, mut rows) = (Members::default(), vec![None::<Range<usize>>; kinds.len()], 0);
    let add_row = |text: &str, start| {
        let place = |key: &str| Some(places.get(key).copied()).filter(|place| may_drop || place.is_some());
        let end = members.each(text, start, place, |&place, start| {
            let end = json::skip(text, start, 1)?;
            if let Some(place) = place {
                row[place] = Some(start..end);
            }
            Some(end)
        })?;
        rows += 1;
        let mut cells = columns.iter_mut().zip(&mut row);
        cells.try_for_each(|(column, cell)| column.push(cell.take().map(|cell| &text[cell]))).map(|()| end)
    };
    py.detach(|| source::each_line(sources, add_row)).filter(|()| rows > 0)?;

    let (mut fields, mut arrays, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for column in columns {
        let array: ArrayRef = match column {
            Column::Text(mut texts) => Arc::new(texts.finish()),
            Column::Int(mut ints) => Arc::new(ints.finish()),
            Column::Float(mut floats) => Arc::new(floats.finish()),
            Column::Bool(mut bools) => Arc::new(bools.finish()),
            Column::Objects(lines) => {
                others.push(Records::new(lines));
                continue;
            }
        };
        // Arrow's C interface cannot carry every name.
        fields.push(Field::new(format!("column {}", fields.len()), array.data_type().clone(), true));
        arrays.push(array);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options).ok()?;
    Some((batch.into(), others))
}
