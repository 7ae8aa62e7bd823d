//! Sums rows of keys, period and value into a series for each key.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, BooleanArray, ListArray, PrimitiveArray,
};
use datafusion::arrow::array::{RecordBatch, StructArray, TimestampMicrosecondArray, UInt32Array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{concat_batches, filter, filter_record_batch, take_arrays};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Field, Float64Type, Int64Type, SchemaRef, TimestampMicrosecondType,
};
use headrig_scan::RowFilter;
use serde::{Deserialize, Serialize};

use crate::functions::too_large;
use crate::input::Filter;
use crate::keyed::{Analysis, Gather, Groups};
use crate::pass::{Lacking, Pass};
use crate::{Error, Result, batch_of};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub keys: usize,
    /// The bits of a double.
    pub min_total: Option<u64>,
}

#[derive(Debug)]
pub(crate) struct Series {
    spec: Spec,
    condition: Option<Filter>,
    /// Keys, the list of periods and sums, and the total.
    schema: SchemaRef,
    pass: Arc<Pass>,
}

/// Which keys to keep.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    All,
    /// Those that reach the least total and meet the condition, which is so asked about the fewest keys.
    Wanted,
}

impl Series {
    pub fn new(spec: Spec, condition: Option<Filter>, schema: SchemaRef, pass: Arc<Pass>) -> Series {
        Series { spec, condition, schema, pass }
    }

    /// The verdict of the condition on `keys`, the first columns of `like`.
    fn meets_condition(&self, keys: &[ArrayRef], like: &RecordBatch) -> Result<Option<BooleanArray>> {
        let Some(condition) = &self.condition else { return Ok(None) };
        let used = condition.columns().iter().map(|&key| keys[key].clone()).collect();
        let used = RecordBatch::try_new(like.schema().project(condition.columns())?.into(), used)?;
        condition.keep(&used).map(Some).map_err(|error| Error::recover(&*error))
    }

    fn sum(&self, rows: &RecordBatch, keep: Keep) -> Result<RecordBatch> {
        match *rows.column(self.spec.keys + 1).data_type() {
            DataType::Int64 => {
                self.sum_as::<Int64Type>(rows, keep, |total, least| i128::from(total) >= least.ceil() as i128)
            }
            DataType::Decimal128(_, scale) => self.sum_as::<Decimal128Type>(rows, keep, |total, least| {
                total >= (least * 10f64.powi(scale.into())).ceil() as i128
            }),
            _ => self.sum_as::<Float64Type>(rows, keep, |total, least| total >= least),
        }
    }

    fn sum_as<T: ArrowPrimitiveType>(
        &self,
        rows: &RecordBatch,
        keep: Keep,
        reaches: impl Fn(T::Native, f64) -> bool,
    ) -> Result<RecordBatch> {
        let (periods, values) = (rows.column(self.spec.keys), rows.column(self.spec.keys + 1));
        let (period_of, value_of) =
            (periods.as_primitive::<TimestampMicrosecondType>().values(), values.as_primitive::<T>().values());
        let add = |sum: &mut T::Native, value| sum.add_checked(value).map(|new| *sum = new).map_err(|_| too_large());
        let mut groups = Groups::new(std::slice::from_ref(rows), self.spec.keys)?;
        let mut totals = vec![T::Native::ZERO; groups.count];
        groups.of_rows.iter().zip(value_of).try_for_each(|(&group, &value)| add(&mut totals[group], value))?;

        let least = self.spec.min_total.filter(|_| keep == Keep::Wanted).map(f64::from_bits);
        let mut kept: UInt32Array = (0..groups.count as u32)
            .filter(|&group| least.is_none_or(|least| reaches(totals[group as usize], least)))
            .collect::<Vec<_>>()
            .into();
        let mut keys = take_arrays(&groups.keys, &kept, None)?;
        if keep == Keep::Wanted
            && let Some(verdicts) = self.meets_condition(&keys, rows)?
        {
            kept = filter(&kept, &verdicts)?.as_primitive().clone();
            keys = take_arrays(&groups.keys, &kept, None)?;
        }

        // The rows of all other keys go to one last group, which is not looked at.
        let mut places = vec![kept.len(); groups.count];
        kept.values().iter().enumerate().for_each(|(place, &group)| places[group as usize] = place);
        groups.of_rows.iter_mut().for_each(|group| *group = places[*group]);
        groups.count = kept.len() + 1;
        let (starts, mut points) = groups.arrange(period_of.iter().copied().zip(value_of.iter().copied()));
        let (mut ends, mut out_periods, mut sums) = (vec![0], Vec::new(), Vec::new());
        for bounds in starts[..=kept.len()].windows(2) {
            let points = &mut points[bounds[0] as usize..bounds[1] as usize];
            points.sort_unstable_by_key(|&(period, _)| period);
            for same in points.chunk_by(|a, b| a.0 == b.0) {
                let mut sum = T::Native::ZERO;
                same.iter().try_for_each(|&(_, value)| add(&mut sum, value))?;
                out_periods.push(same[0].0);
                sums.push(sum);
            }
            ends.push(sums.len() as i32);
        }

        let typed = |sums: Vec<T::Native>| {
            Arc::new(PrimitiveArray::<T>::new(sums.into(), None).with_data_type(values.data_type().clone())) as ArrayRef
        };
        let out_periods = TimestampMicrosecondArray::from(out_periods).with_data_type(periods.data_type().clone());
        let fields = rows.schema().fields()[self.spec.keys..]
            .iter()
            .map(|field| (**field).clone().with_nullable(true))
            .collect();
        let points = StructArray::try_new(fields, vec![Arc::new(out_periods), typed(sums)], None)?;
        let item = Arc::new(Field::new_list_field(points.data_type().clone(), true));
        keys.push(Arc::new(ListArray::try_new(item, OffsetBuffer::new(ends.into()), Arc::new(points), None)?));
        keys.push(typed(kept.values().iter().map(|&group| totals[group as usize]).collect()));
        Ok(RecordBatch::try_new(self.schema.clone(), keys)?)
    }
}

/// A row for each key and period, with as many of keys, period, sum and total as `schema` has.
pub(super) fn unroll(series: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let keys = series.num_columns() - 2;
    let lists = series.column(keys).as_list::<i32>();
    let rows = lists.offsets().lengths().zip(0u32..).flat_map(|(length, row)| std::iter::repeat_n(row, length));
    let rows = UInt32Array::from_iter_values(rows);
    let points = lists.values().slice(lists.offsets()[0] as usize, rows.len());
    let mut columns = take_arrays(&series.columns()[..keys], &rows, None)?;
    columns.extend_from_slice(points.as_struct().columns());
    if columns.len() < schema.fields().len() {
        columns.append(&mut take_arrays(&series.columns()[keys + 1..], &rows, None)?);
    }
    batch_of(schema, columns, rows.len())
}

impl Analysis for Series {
    fn keys(&self) -> usize {
        self.spec.keys
    }

    fn gather(self: Arc<Self>, _: usize) -> Box<dyn Gather> {
        Box::new(Gathering { series: self, filtering: Trial::default(), condensing: Trial::default() })
    }

    fn finish(&self, inputs: &[RecordBatch]) -> Result<RecordBatch> {
        self.sum(&inputs[0], Keep::Wanted)
    }
}

/// A step that pays only if it halves the rows. When it does not, it rests for a while and is then tried again.
#[derive(Default)]
struct Trial {
    rest: usize,
}

impl Trial {
    fn is_due(&mut self) -> bool {
        self.rest = self.rest.saturating_sub(1);
        self.rest == 0
    }

    fn judge(&mut self, before: &RecordBatch, after: RecordBatch) -> RecordBatch {
        self.rest = if 2 * after.num_rows() <= before.num_rows() { 0 } else { 32 };
        after
    }
}

struct Gathering {
    series: Arc<Series>,
    filtering: Trial,
    condensing: Trial,
}

impl Gather for Gathering {
    fn admit(&mut self, mut batch: RecordBatch) -> Result<RecordBatch> {
        let (series, keys) = (&self.series, self.series.spec.keys);
        series.pass.note_periods(batch.column(keys).as_primitive::<TimestampMicrosecondType>().iter());
        // Rows count as left out only if they meet the condition.
        let has_gaps = batch.columns()[keys..].iter().any(|column| column.null_count() > 0);
        if (self.filtering.is_due() || has_gaps)
            && let Some(verdicts) = series.meets_condition(batch.columns(), &batch)?
        {
            batch = self.filtering.judge(&batch, filter_record_batch(&batch, &verdicts)?);
        }
        batch = series.pass.keep_complete(batch, keys, Lacking::Time)?;
        series.pass.keep_complete(batch, keys + 1, Lacking::Value)
    }

    fn condense(&mut self, run: &[RecordBatch]) -> Result<Option<RecordBatch>> {
        if !self.condensing.is_due() {
            return Ok(None);
        }
        let run = concat_batches(run[0].schema_ref(), run)?;
        Ok(Some(self.condensing.judge(&run, unroll(&self.series.sum(&run, Keep::All)?, run.schema_ref())?)))
    }
}
