//! Numbers the distinct keys of a bucket, and brings each key's rows together.

use datafusion::arrow::array::{ArrayRef, RecordBatch};

use super::Dictionary;
use crate::Result;

pub(crate) struct Groups {
    /// The key columns, with a row for each group.
    pub keys: Vec<ArrayRef>,
    pub count: usize,
    /// The group of each row of each batch, one batch after another.
    pub of_rows: Vec<usize>,
}

impl Groups {
    /// Groups by the first `keys` columns. Null is a key like any other.
    pub fn new(batches: &[RecordBatch], keys: usize) -> Result<Groups> {
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        if keys == 0 {
            return Ok(Groups { keys: Vec::new(), count: rows.min(1), of_rows: vec![0; rows] });
        }
        let mut dictionary = Dictionary::new(batches[0].schema_ref(), keys, rows.min(1 << 14))?;
        let (mut of_rows, mut of_batch) = (Vec::with_capacity(rows), Vec::new());
        for batch in batches {
            dictionary.enter(&batch.columns()[..keys], &mut of_batch)?;
            of_rows.append(&mut of_batch);
        }
        Ok(Groups { count: dictionary.count(), keys: dictionary.into_keys()?, of_rows })
    }

    /// Orders an item for each row by group. Group `g` then has the items `starts[g]..starts[g + 1]`.
    pub fn arrange<T: Copy + Default>(&self, items: impl Iterator<Item = T>) -> (Vec<u32>, Vec<T>) {
        // Counts go in two places later than their group, so that the cursors end up as the starts.
        let mut starts = vec![0u32; self.count + 2];
        self.of_rows.iter().for_each(|&group| starts[group + 2] += 1);
        for group in 2..starts.len() {
            starts[group] += starts[group - 1];
        }
        let mut sorted = vec![T::default(); self.of_rows.len()];
        self.of_rows.iter().zip(items).for_each(|(&group, item)| {
            sorted[starts[group + 1] as usize] = item;
            starts[group + 1] += 1;
        });
        starts.pop();
        (starts, sorted)
    }
}
