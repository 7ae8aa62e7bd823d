//! Keys and their measures.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::{Room, kept_keys, mismatch};
use crate::cells::Cells;
use crate::numbers::Numbers;
use crate::{Error, printable};

pub(crate) struct Counts {
    pub keys: Cells,
    /// Never empty.
    pub measures: Vec<Measure>,
    /// All rows, kept or not.
    pub seen: usize,
    room: Room,
}

pub(crate) struct Measure {
    pub name: String,
    pub numbers: Numbers,
}

impl Counts {
    pub fn new(schema: &Schema, keys: usize, room: Room) -> Result<Counts, Error> {
        let Some((keys, measures @ [_, ..])) = schema.fields().split_at_checked(keys) else {
            return Err(mismatch("keys and a count"));
        };
        let measures = measures
            .iter()
            .map(|field| Measure { name: printable(field.name()).into(), numbers: Numbers::default() })
            .collect();
        Ok(Counts { keys: Cells::new(keys, room.longest_value()), measures, seen: 0, room })
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        let kept = self.room.take(self.seen, batch.num_rows(), "keep the largest with --top")?;
        self.seen += batch.num_rows();
        if kept > 0 {
            self.keys.extend(batch.columns(), 0..kept)?;
            for (measure, array) in self.measures.iter_mut().zip(&batch.columns()[self.keys.fields.len()..]) {
                measure.numbers.extend(array, 0..kept)?;
            }
        }
        Ok(())
    }

    /// `300 keys`, or `the first 30 of 300 keys`.
    pub fn summary(&self) -> String {
        if self.keys.fields.is_empty() { String::new() } else { kept_keys(self.keys.len(), self.seen) }
    }

    /// The index of the measure that bars stand for: the one that the rows are ordered by.
    pub fn leading(&self) -> usize {
        let falls = |values: &[f64]| values.is_sorted_by(|a, b| a >= b) && values.first() != values.last();
        self.measures.iter().position(|measure| falls(&measure.numbers.values)).unwrap_or(0)
    }
}
