//! Cuts the events of each key into sessions. An input's rows are keys, input order, and the fields of an event.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, ListArray, RecordBatch, StructArray, TimestampMicrosecondArray, UInt32Array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{filter_record_batch, take_arrays};
use datafusion::arrow::datatypes::{DataType, SchemaRef, TimestampMicrosecondType, UInt64Type};
use serde::{Deserialize, Serialize};

use crate::keyed::{Analysis, Gather, Groups};
use crate::pass::{Lacking, Pass};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub keys: usize,
    /// The column of the time in each input.
    pub times: Vec<usize>,
    /// In microseconds.
    pub gap: Option<i64>,
    pub max_length: Option<i64>,
}

#[derive(Debug)]
pub(crate) struct Visits {
    spec: Spec,
    schema: SchemaRef,
    pass: Arc<Pass>,
}

#[derive(Clone, Copy, Default)]
struct Event {
    time: i64,
    input: u32,
    row: u32,
}

impl Visits {
    pub fn new(spec: Spec, schema: SchemaRef, pass: Arc<Pass>) -> Visits {
        Visits { spec, schema, pass }
    }

    /// The events of each group, by time and then by input order.
    fn sorted_events(&self, groups: &Groups, inputs: &[RecordBatch]) -> (Vec<u32>, Vec<Event>) {
        let mut events = Vec::with_capacity(groups.of_rows.len());
        for ((batch, &time), input) in inputs.iter().zip(&self.spec.times).zip(0..) {
            let times = batch.column(time).as_primitive::<TimestampMicrosecondType>().values();
            events.extend(times.iter().zip(0..).map(|(&time, row)| Event { time, input, row }));
        }
        let (starts, mut events) = groups.arrange(events.into_iter());
        let orders: Vec<&[u64]> = inputs
            .iter()
            .map(|batch| &batch.column(self.spec.keys).as_primitive::<UInt64Type>().values()[..])
            .collect();
        let order = |event: &Event| (event.input, orders[event.input as usize][event.row as usize]);
        for bounds in starts.windows(2) {
            let events = &mut events[bounds[0] as usize..bounds[1] as usize];
            // Comparing times alone needs no branch.
            if !events.is_sorted_by(|a, b| a.time < b.time) {
                events.sort_unstable_by_key(|event| event.time);
                events
                    .chunk_by_mut(|a, b| a.time == b.time)
                    .filter(|ties| ties.len() > 1)
                    .for_each(|ties| ties.sort_unstable_by_key(order));
            }
        }
        (starts, events)
    }

    fn list(&self, input: usize, batch: &RecordBatch, rows: Vec<u32>, ends: Vec<i32>) -> Result<ArrayRef> {
        let DataType::List(item) = self.schema.field(self.spec.keys + 2 + input).data_type() else {
            return Err(mismatch());
        };
        let DataType::Struct(fields) = item.data_type() else { return Err(mismatch()) };
        let columns = take_arrays(&batch.columns()[self.spec.keys + 1..], &UInt32Array::from(rows), None)?;
        let events = StructArray::try_new(fields.clone(), columns, None)?;
        Ok(Arc::new(ListArray::try_new(item.clone(), OffsetBuffer::new(ends.into()), Arc::new(events), None)?))
    }
}

fn mismatch() -> Error {
    Error::other("a session's events must be a list of structs")
}

impl Analysis for Visits {
    fn keys(&self) -> usize {
        self.spec.keys
    }

    fn gather(self: Arc<Self>, input: usize) -> Box<dyn Gather> {
        Box::new(Complete(self, input))
    }

    fn finish(&self, inputs: &[RecordBatch]) -> Result<RecordBatch> {
        let groups = Groups::new(inputs, self.spec.keys)?;
        let (starts, events) = self.sorted_events(&groups, inputs);
        let (gap, max_length) = (self.spec.gap.unwrap_or(i64::MAX), self.spec.max_length.unwrap_or(i64::MAX));
        let (mut owners, mut firsts, mut lasts) =
            (Vec::with_capacity(groups.count), Vec::with_capacity(groups.count), Vec::with_capacity(groups.count));
        let mut lists: Vec<(Vec<u32>, Vec<i32>)> =
            inputs.iter().map(|batch| (Vec::with_capacity(batch.num_rows()), vec![0])).collect();
        for (bounds, group) in starts.windows(2).zip(0u32..) {
            let mut rest = &events[bounds[0] as usize..bounds[1] as usize];
            while let [first, ..] = rest {
                let mut last = first.time;
                while let [event, later @ ..] = rest
                    && event.time.saturating_sub(last) <= gap
                    && event.time.saturating_sub(first.time) <= max_length
                {
                    lists[event.input as usize].0.push(event.row);
                    (last, rest) = (event.time, later);
                }
                lists.iter_mut().for_each(|(rows, ends)| ends.push(rows.len() as i32));
                owners.push(group);
                firsts.push(first.time);
                lasts.push(last);
            }
        }
        let mut columns = if owners.len() == groups.count {
            groups.keys
        } else {
            take_arrays(&groups.keys, &UInt32Array::from(owners), None)?
        };
        let time_type = self.schema.field(self.spec.keys).data_type();
        columns.extend([firsts, lasts].map(|times| {
            Arc::new(TimestampMicrosecondArray::from(times).with_data_type(time_type.clone())) as ArrayRef
        }));
        for (input, (rows, ends)) in lists.into_iter().enumerate() {
            columns.push(self.list(input, &inputs[input], rows, ends)?);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

/// Admits the rows of one input that have every key and a time.
struct Complete(Arc<Visits>, usize);

impl Gather for Complete {
    fn admit(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let (Visits { spec, pass, .. }, input) = (&*self.0, self.1);
        let batch = (0..spec.keys).try_fold(batch, |batch, key| {
            // An empty string identifies nobody, in JSON as in CSV.
            let batch = match batch
                .column(key)
                .as_string_opt::<i32>()
                .filter(|keys| keys.offsets().lengths().any(|length| length == 0))
            {
                Some(keys) => {
                    let named = filter_record_batch(&batch, &BooleanArray::from_unary(keys, |key| !key.is_empty()))?;
                    pass.leave_out((batch.num_rows() - named.num_rows()) as u64, Lacking::Key);
                    named
                }
                None => batch,
            };
            pass.keep_complete(batch, key, Lacking::Key)
        })?;
        pass.keep_complete(batch, spec.times[input], Lacking::Time)
    }
}
