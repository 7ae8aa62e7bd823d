//! Sums rows of keys and a count into one for each key.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Int64Type, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::host::Host;
use crate::keyed::{Analysis, Dictionary, Gather};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub keys: usize,
    pub top: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Counts {
    spec: Spec,
    schema: SchemaRef,
    /// How large one thread's table may grow.
    most_bytes: usize,
}

impl Counts {
    pub fn new(spec: Spec, schema: SchemaRef, host: &Host) -> Counts {
        Counts { spec, schema, most_bytes: (host.memory() / 8 / host.threads).clamp(64 << 10, 256 << 20) }
    }
}

/// The counts so far.
struct Table {
    keys: Dictionary,
    counts: Vec<i64>,
    rows: usize,
    schema: SchemaRef,
    numbers: Vec<usize>,
}

impl Table {
    fn new(schema: SchemaRef, expected: usize) -> Result<Table> {
        let keys = Dictionary::new(&schema, schema.fields().len() - 1, expected)?;
        Ok(Table { keys, counts: Vec::new(), rows: 0, schema, numbers: Vec::new() })
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let (keys, counts) = batch.columns().split_at(batch.num_columns() - 1);
        self.keys.enter(keys, &mut self.numbers)?;
        self.counts.resize(self.keys.count(), 0);
        let counts = counts[0].as_primitive::<Int64Type>().values();
        self.numbers.iter().zip(counts).for_each(|(&number, count)| self.counts[number] += count);
        self.rows += batch.num_rows();
        Ok(())
    }

    /// The size that it would reach, were the keys drawn evenly from a set: `n` draws from `k` have `n² / 2k` repeats.
    fn likely_bytes(&self) -> f64 {
        let (rows, count) = (self.rows as f64, self.keys.count() as f64);
        self.keys.bytes() as f64 * (rows * rows / (2.0 * (rows - count + 1.0)) / count).max(1.0)
    }

    fn into_batch(self) -> Result<RecordBatch> {
        let mut columns = self.keys.into_keys()?;
        columns.push(Arc::new(Int64Array::from(self.counts)));
        Ok(RecordBatch::try_new(self.schema, columns)?)
    }
}

impl Analysis for Counts {
    fn keys(&self) -> usize {
        self.spec.keys
    }

    fn gather(self: Arc<Self>, _: usize) -> Box<dyn Gather> {
        Box::new(Counting { most_bytes: self.most_bytes, table: None, rest: 0 })
    }

    fn finish(&self, inputs: &[RecordBatch]) -> Result<RecordBatch> {
        let mut table = Table::new(self.schema.clone(), inputs[0].num_rows().min(1 << 16))?;
        table.add(&inputs[0])?;
        // A key that is not among the top of its own bucket cannot be among the top of all.
        let Some(top) = self.spec.top.filter(|&top| top < table.counts.len()) else { return table.into_batch() };
        let least = *table.counts.clone().select_nth_unstable_by(top.saturating_sub(1), |a, b| b.cmp(a)).1;
        let batch = table.into_batch()?;
        let counts = batch.column(self.spec.keys).as_primitive::<Int64Type>();
        Ok(filter_record_batch(&batch, &BooleanArray::from_unary(counts, |count| count >= least))?)
    }
}

/// Counts in a table while that pays. Keys that hardly repeat are quicker to sort into buckets as they are.
struct Counting {
    most_bytes: usize,
    table: Option<Table>,
    /// How many more rows to let pass before trying a table again.
    rest: usize,
}

impl Gather for Counting {
    fn admit(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        /// A smaller table has seen too few repeats to judge by.
        const TRIAL: usize = 4 << 20;
        if self.rest > 0 || batch.num_rows() == 0 {
            self.rest = self.rest.saturating_sub(batch.num_rows());
            return Ok(batch);
        }
        let mut table = self.table.take().map_or_else(|| Table::new(batch.schema(), 1024), Ok)?;
        table.add(&batch)?;
        if table.keys.bytes() < TRIAL.min(self.most_bytes) || table.likely_bytes() < self.most_bytes as f64 {
            self.table = Some(table);
            return Ok(batch.slice(0, 0));
        }
        self.rest = if 2 * table.keys.count() > table.rows { 32 * table.rows } else { 0 };
        table.into_batch()
    }

    fn held_back(&mut self) -> Result<Option<RecordBatch>> {
        self.table.take().map(Table::into_batch).transpose()
    }
}
