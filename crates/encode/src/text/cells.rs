//! Columns that are spelled out, and rows made of them.

use std::borrow::Cow;

use arrow_array::StringArray;
use arrow_schema::ArrowError;
use headrig_scan::vectorised;

use super::Values;

/// A copy of a fixed size is a few instructions, where one of any size is a call.
const STRIDE: usize = 48;

/// The text of each row of a column, just as it goes into the file.
pub(super) struct Cells<'a> {
    bytes: Cow<'a, [u8]>,
    bounds: Cow<'a, [i32]>,
}

impl Cells<'_> {
    pub fn of_texts(texts: &StringArray) -> Cells<'_> {
        Cells { bytes: texts.value_data().into(), bounds: texts.value_offsets().into() }
    }

    /// `write` gets the values that are not null.
    #[inline(always)]
    pub fn new(
        values: &Values,
        write: impl Fn(&Values, usize, &mut Vec<u8>),
        null: &[u8],
    ) -> Result<Cells<'static>, ArrowError> {
        Cells::by_row(values.len, |row, out| {
            if values.is_null(row) { out.extend_from_slice(null) } else { write(values, row, out) }
        })
    }

    #[inline(always)]
    pub fn by_row(rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Result<Cells<'static>, ArrowError> {
        let (mut bytes, mut bounds) = (Vec::with_capacity(32 * rows + STRIDE), Vec::with_capacity(rows + 1));
        bounds.push(0);
        for row in 0..rows {
            write(row, &mut bytes);
            bounds.push(i32::try_from(bytes.len()).map_err(|_| ArrowError::OffsetOverflowError(bytes.len()))?);
        }
        Ok(Cells { bytes: bytes.into(), bounds: bounds.into() })
    }
}

/// Appends rows that begin with `start`, and then have each column's cell and the text that follows it.
pub(super) fn join(start: &[u8], columns: &[(Cells, Vec<u8>)], rows: usize, out: &mut Vec<u8>) {
    let padded = |text: &[u8]| ([text, &[0; STRIDE]].concat(), text.len());
    let size = |(cells, after): &(Cells, Vec<u8>)| (cells.bounds[rows] - cells.bounds[0]) as usize + rows * after.len();
    let (start, mut at) = (padded(start), out.len());
    out.resize(at + rows * start.1 + columns.iter().map(size).sum::<usize>() + STRIDE, 0);
    let columns: Vec<_> =
        columns.iter().map(|(cells, after)| (&cells.bytes[..], &cells.bounds[..], padded(after))).collect();
    let text = &mut out[..];
    vectorised(
        #[inline(always)]
        move || {
            let mut put = |source: &[u8], length: usize| {
                match source.first_chunk::<STRIDE>() {
                    Some(padded) if length <= STRIDE => text[at..at + STRIDE].copy_from_slice(padded),
                    _ => text[at..at + length].copy_from_slice(&source[..length]),
                }
                at += length;
            };
            for row in 0..rows {
                put(&start.0, start.1);
                for (bytes, bounds, after) in &columns {
                    put(&bytes[bounds[row] as usize..], (bounds[row + 1] - bounds[row]) as usize);
                    put(&after.0, after.1);
                }
            }
        },
    );
    out.truncate(out.len() - STRIDE);
}
