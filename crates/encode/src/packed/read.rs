//! Joins parts into one batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray, StructArray, make_array};
use arrow_buffer::{Buffer, NullBufferBuilder, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, SchemaRef};

use super::{converter, is_words};
use crate::strict_cast;

pub struct Unpacker {
    schema: SchemaRef,
    columns: Vec<Column>,
}

struct Column {
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    Members(Vec<Column>),
    Words(Vec<i64>),
    /// The ends start with 0.
    Texts(Vec<i32>, Vec<u8>),
}

impl Unpacker {
    /// `rows` is how many will be added in all.
    pub fn new(schema: SchemaRef, rows: usize) -> Unpacker {
        Unpacker { columns: schema.fields().iter().map(|field| Column::new(field.data_type(), rows)).collect(), schema }
    }

    /// # Safety
    ///
    /// `parts` must be whole ones that [`pack`](super::pack) made of this schema: their text is not checked again.
    pub unsafe fn add(&mut self, mut parts: &[u8]) -> Result<(), ArrowError> {
        while !parts.is_empty() {
            let rows = u32::from_le_bytes(take::<4>(&mut parts, 1)?[0]) as usize;
            self.columns.iter_mut().try_for_each(|column| column.add(&mut parts, rows))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<RecordBatch, ArrowError> {
        let arrays =
            self.columns.into_iter().zip(self.schema.fields()).map(|(column, field)| column.finish(field.data_type()));
        RecordBatch::try_new(self.schema.clone(), arrays.collect::<Result<_, _>>()?)
    }
}

fn take<'a, const N: usize>(part: &mut &'a [u8], count: usize) -> Result<&'a [[u8; N]], ArrowError> {
    let taken =
        part.split_off(..count * N).ok_or_else(|| ArrowError::ParseError("some packed rows are cut off".into()))?;
    Ok(taken.as_chunks().0)
}

impl Column {
    fn new(data_type: &DataType, rows: usize) -> Column {
        let values = match data_type {
            DataType::Struct(fields) => {
                Values::Members(fields.iter().map(|field| Column::new(field.data_type(), rows)).collect())
            }
            _ if is_words(data_type) => Values::Words(Vec::with_capacity(rows)),
            _ => {
                let mut ends = Vec::with_capacity(rows + 1);
                ends.push(0);
                Values::Texts(ends, Vec::new())
            }
        };
        Column { nulls: NullBufferBuilder::new(rows), values }
    }

    fn add(&mut self, part: &mut &[u8], rows: usize) -> Result<(), ArrowError> {
        match take(part, 1)? {
            [[0]] => self.nulls.append_n_non_nulls(rows),
            _ => take(part, rows)?.iter().for_each(|&[is_valid]| self.nulls.append(is_valid != 0)),
        }
        match &mut self.values {
            Values::Members(members) => members.iter_mut().try_for_each(|member| member.add(part, rows))?,
            Values::Words(words) => match (take(part, 1)?[0], i64::from_le_bytes(take(part, 1)?[0])) {
                ([0], base) => words.resize(words.len() + rows, base),
                ([4], base) => words
                    .extend(take(part, rows)?.iter().map(|&near| base.wrapping_add(u32::from_le_bytes(near).into()))),
                _ => words.extend(take(part, rows)?.iter().map(|&word| i64::from_le_bytes(word))),
            },
            Values::Texts(ends, bytes) => {
                let mut end = bytes.len();
                let mut after = |length: usize| {
                    end += length;
                    end as i32
                };
                match take(part, 1)? {
                    [[1]] => ends.extend(take(part, rows)?.iter().map(|&[length]| after(length.into()))),
                    _ => {
                        ends.extend(take(part, rows)?.iter().map(|&length| after(u32::from_le_bytes(length) as usize)))
                    }
                }
                i32::try_from(end).map_err(|_| ArrowError::OffsetOverflowError(end))?;
                if bytes.capacity() < end {
                    // The rows to come are taken to be like those so far.
                    let likely = end as f64 * ends.capacity() as f64 / ends.len() as f64;
                    bytes.reserve_exact((1.1 * likely).clamp(end as f64, 16.0 * end as f64) as usize - bytes.len());
                }
                bytes.extend_from_slice(take::<1>(part, end - bytes.len())?.as_flattened());
            }
        }
        Ok(())
    }

    fn finish(mut self, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        Ok(match (self.values, data_type) {
            (Values::Members(members), DataType::Struct(fields)) => {
                let arrays = members.into_iter().zip(fields).map(|(member, field)| member.finish(field.data_type()));
                Arc::new(StructArray::try_new_with_length(
                    fields.clone(),
                    arrays.collect::<Result<_, _>>()?,
                    nulls,
                    rows,
                )?)
            }
            (Values::Words(words), _) => make_array(
                ArrayData::builder(data_type.clone())
                    .len(rows)
                    .nulls(nulls)
                    .add_buffer(Buffer::from_vec(words))
                    .build()?,
            ),
            // SAFETY: the ends rise to the length of the bytes, and each value was one of a `StringArray`.
            (Values::Texts(ends, bytes), DataType::Utf8) => Arc::new(unsafe {
                StringArray::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), nulls)
            }),
            (Values::Texts(ends, bytes), _) => {
                let converter = converter(data_type)?;
                let rows =
                    converter.from_binary(BinaryArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None)?);
                // The row format gives a dictionary's values in its place.
                strict_cast(&converter.convert_rows(&rows)?[0], data_type)?
            }
            (Values::Members(_), _) => unreachable!("only a struct has members"),
        })
    }
}
