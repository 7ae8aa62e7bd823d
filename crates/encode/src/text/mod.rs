//! Rows as CSV, TSV and JSON Lines.
//!
//! Each column of a batch is first spelled out whole, which for most text is no work at all. The rows are then put
//! together from those [cells](cells::Cells), with no further look at any value.

mod cells;
mod time;
mod values;

use arrow_array::{Array, RecordBatch, StringArray};
use arrow_schema::{ArrowError, Schema};
use headrig_scan::vectorised;
pub use values::{Kind, Members, Values};

use self::cells::{Cells, join};

/// Appends the names of the columns, if there are any.
pub fn write_header(schema: &Schema, delimiter: u8, out: &mut Vec<u8>) {
    for (field, number) in schema.fields().iter().zip(1..) {
        let start = out.len();
        out.extend_from_slice(field.name().as_bytes());
        quote_from(start, delimiter, out);
        out.push(if number == schema.fields().len() { b'\n' } else { delimiter });
    }
}

/// A missing value is an empty cell, and empty text is `""`. So is the first cell of a row with no values, which
/// would otherwise be read back as a blank line.
pub fn write_delimited(
    schema: &Schema,
    batch: &RecordBatch,
    delimiter: u8,
    out: &mut Vec<u8>,
) -> Result<(), ArrowError> {
    let Members(members) = Members::new(schema.fields(), batch.columns())?;
    let mut columns = Vec::new();
    for (index, (_, values)) in members.iter().enumerate() {
        let cells = match &values.kind {
            Kind::Text(texts) if texts.null_count() == 0 && are_bare(texts, delimiter) => Cells::of_texts(texts),
            Kind::Int(_) | Kind::Float(_) | Kind::Time(..) if index > 0 || !values.has_nulls() => {
                Cells::new(values, Values::write_bare, b"")?
            }
            _ => Cells::by_row(batch.num_rows(), |row, out| {
                let start = out.len();
                if !values.is_null(row) {
                    values.write_bare(row, out);
                    quote_from(start, delimiter, out);
                } else if index == 0 && members.iter().all(|(_, values)| values.is_null(row)) {
                    out.extend_from_slice(b"\"\"");
                }
            })?,
        };
        columns.push((cells, vec![if index + 1 == members.len() { b'\n' } else { delimiter }]));
    }
    join(b"", &columns, batch.num_rows(), out);
    Ok(())
}

pub fn write_json_lines(schema: &Schema, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<(), ArrowError> {
    let Members(members) = Members::new(schema.fields(), batch.columns())?;
    let (mut start, mut columns) = (b"{".to_vec(), Vec::<(Cells, Vec<u8>)>::new());
    for (key, values) in &members {
        let (cells, quote) = match &values.kind {
            Kind::Text(texts) if texts.null_count() == 0 && !headrig_scan::needs_json_escape(bytes_of(texts)) => {
                (Cells::of_texts(texts), &b"\""[..])
            }
            _ => (Cells::new(values, Values::write_json, b"null")?, &b""[..]),
        };
        match columns.last_mut() {
            Some((_, after)) => after.extend([b",", &key[..], quote].concat()),
            None => start.extend([key, quote].concat()),
        }
        columns.push((cells, quote.to_vec()));
    }
    columns.last_mut().map_or(&mut start, |(_, after)| after).extend(b"}\n");
    join(&start, &columns, batch.num_rows(), out);
    Ok(())
}

fn bytes_of(texts: &StringArray) -> &[u8] {
    &texts.value_data()[texts.value_offsets()[0] as usize..texts.value_offsets()[texts.len()] as usize]
}

/// Whether no value needs quotes.
fn are_bare(texts: &StringArray, delimiter: u8) -> bool {
    let mut each =
        texts.value_offsets().windows(2).map(|bounds| &texts.value_data()[bounds[0] as usize..bounds[1] as usize]);
    !vectorised(
        #[inline(always)]
        || has_special(bytes_of(texts), delimiter),
    ) && !each.any(has_loose_end)
}

/// Has no early exit, so that it is vectorised.
#[inline]
fn has_special(text: &[u8], delimiter: u8) -> bool {
    text.iter()
        .fold(false, |found, &byte| found | (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r'))
}

/// Readers, ours too, take spaces at the ends of a bare cell for padding.
#[inline]
fn has_loose_end(text: &[u8]) -> bool {
    matches!(text, [] | [b' ', ..] | [.., b' '])
}

/// Puts the cell that `out` ends with in quotes, if it needs them.
#[inline]
fn quote_from(start: usize, delimiter: u8, out: &mut Vec<u8>) {
    if has_loose_end(&out[start..]) || has_special(&out[start..], delimiter) {
        let text = out.split_off(start);
        out.push(b'"');
        for part in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(part);
            out.extend(part.last().filter(|&&last| last == b'"'));
        }
        out.push(b'"');
    }
}
