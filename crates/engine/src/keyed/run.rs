//! Gathered rows as they wait in memory.
//!
//! Ids, counts and times that arrive together mostly lie close together, so a 64-bit column is kept as 32-bit
//! distances from one value, or as that value alone. Fresh memory is the largest cost of gathering.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, RecordBatch, UInt32Array, make_array};
use datafusion::arrow::buffer::{Buffer, ScalarBuffer};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::{DataType, SchemaRef};

use crate::Result;

#[derive(Debug)]
pub(super) struct Run(Vec<Column>);

#[derive(Debug)]
enum Column {
    Constant(i64),
    Near(i64, Vec<u32>),
    Other(ArrayRef),
}

/// The values of a column of 64-bit integers or times with no nulls.
fn words(array: &ArrayRef) -> Option<ScalarBuffer<i64>> {
    let is_words = matches!(array.data_type(), DataType::Int64 | DataType::UInt64 | DataType::Timestamp(..));
    (is_words && array.null_count() == 0).then(|| {
        let data = array.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    })
}

impl Run {
    /// The rows of `batch` in the given order.
    pub fn new(batch: &RecordBatch, order: UInt32Array) -> Result<Run> {
        let column = |array: &ArrayRef| {
            if let Some(words) = words(array) {
                // Whether all distances from the first value fit 32 bits with a sign, found without a branch.
                let base = words.first().map_or(0, |first| first.wrapping_sub(1 << 31));
                let (any, all) = words
                    .iter()
                    .map(|word| word.wrapping_sub(base))
                    .fold((0, -1), |(any, all), distance| (any | distance, all & distance));
                if any == all {
                    return Ok(Column::Constant(base.wrapping_add(any)));
                } else if any >> 32 == 0 {
                    return Ok(Column::Near(
                        base,
                        order.values().iter().map(|&row| words[row as usize].wrapping_sub(base) as u32).collect(),
                    ));
                }
            }
            Ok(Column::Other(take(array, &order, None)?))
        };
        batch.columns().iter().map(column).collect::<Result<_>>().map(Run)
    }

    /// Rows that are used once, and not worth narrowing.
    pub fn as_they_are(batch: &RecordBatch) -> Run {
        Run(batch.columns().iter().cloned().map(Column::Other).collect())
    }

    pub fn bytes(&self) -> usize {
        let bytes = |column: &Column| match column {
            Column::Constant(_) => 0,
            Column::Near(_, distances) => size_of_val(&distances[..]),
            Column::Other(array) => array.get_buffer_memory_size(),
        };
        self.0.iter().map(bytes).sum()
    }

    /// One batch of the given rows of several runs.
    pub fn join(schema: &SchemaRef, parts: &[(&Run, Range<usize>)]) -> Result<RecordBatch> {
        if parts.is_empty() {
            return Ok(RecordBatch::new_empty(schema.clone()));
        }
        let columns = schema.fields().iter().enumerate().map(|(index, field)| {
            let mut arrays = Vec::new();
            // Neighbours that are narrowed are widened into one array.
            let is_narrow = |(run, _): &(&Run, Range<usize>)| !matches!(run.0[index], Column::Other(_));
            for alike in parts.chunk_by(|a, b| is_narrow(a) == is_narrow(b)) {
                let mut words =
                    Vec::with_capacity(alike.iter().filter(|part| is_narrow(part)).map(|(_, rows)| rows.len()).sum());
                for (run, rows) in alike {
                    match &run.0[index] {
                        Column::Constant(word) => words.resize(words.len() + rows.len(), *word),
                        Column::Near(base, distances) => words
                            .extend(distances[rows.clone()].iter().map(|&distance| base.wrapping_add(distance.into()))),
                        Column::Other(array) => arrays.push(array.slice(rows.start, rows.len())),
                    }
                }
                if !words.is_empty() {
                    let data = ArrayData::builder(field.data_type().clone())
                        .len(words.len())
                        .add_buffer(Buffer::from_vec(words));
                    arrays.push(make_array(data.build()?));
                }
            }
            Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
        });
        Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
    }
}
