//! Window functions with `PARTITION BY`, on the [keyed](crate::keyed) operator. DataFusion would sort all rows by key,
//! where only each key's own need an order.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{LexicographicalComparator, SortColumn, concat, take_record_batch};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use crate::Plan;
use crate::Result;
use crate::host::Host;
use crate::keyed::{Analysis, Everything, Gather, Groups, KeyedExec, KeysFirst};

/// Empty if the node is no window.
fn window_functions(node: &Plan) -> &[Arc<dyn WindowExpr>] {
    let bounded = node.downcast_ref::<BoundedWindowAggExec>().map(BoundedWindowAggExec::window_expr);
    bounded.or(node.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr)).unwrap_or_default()
}

pub(super) fn by_key(node: &Plan, host: &Arc<Host>) -> Result<Option<Plan>> {
    let functions @ [first, ..] = window_functions(node) else { return Ok(None) };
    let is_alike = |other: &Arc<dyn WindowExpr>| {
        other.partition_by() == first.partition_by() && other.order_by() == first.order_by()
    };
    if first.partition_by().is_empty() || !functions.iter().all(is_alike) {
        return Ok(None);
    }
    let (form, input) = KeysFirst::new(first.partition_by().to_vec(), node.children()[0].clone())?;
    let windows = Windows { functions: functions.to_vec(), form, answer: node.schema() };
    Ok(Some(KeyedExec::analyse(Arc::new(windows), vec![input], node.schema(), host.clone())))
}

/// Numbers that rise as the rows are to be sorted, if the order is the usual one: by a time or an integer with no nulls.
fn ranks(sort_keys: &[SortColumn]) -> Option<Vec<i64>> {
    let [SortColumn { values, options }] = sort_keys else { return None };
    (matches!(values.data_type(), DataType::Int64 | DataType::Timestamp(..)) && values.null_count() == 0)
        .then_some(())?;
    let flip = if options.is_some_and(|options| options.descending) { -1 } else { 0 };
    Some(values.to_data().buffer::<i64>(0)[..values.len()].iter().map(|value| value ^ flip).collect())
}

#[derive(Debug)]
struct Windows {
    /// All have the same keys and order.
    functions: Vec<Arc<dyn WindowExpr>>,
    form: KeysFirst,
    answer: SchemaRef,
}

impl Analysis for Windows {
    fn keys(&self) -> usize {
        self.functions[0].partition_by().len()
    }

    fn gather(self: Arc<Self>, _: usize) -> Box<dyn Gather> {
        Box::new(Everything)
    }

    fn has_careful_twin(&self) -> bool {
        true
    }

    fn finish(&self, inputs: &[RecordBatch]) -> Result<RecordBatch> {
        let (count, mut rows) = (inputs[0].num_rows(), self.form.undo(&inputs[0])?);
        let (starts, mut order) = Groups::new(inputs, self.keys())?.arrange(0..count as u32);
        let groups = || starts.windows(2).map(|bounds| bounds[0] as usize..bounds[1] as usize);
        let sort_keys = self.functions[0].order_by_columns(&rows)?;
        if let Some(ranks) = ranks(&sort_keys) {
            groups().for_each(|group| order[group].sort_by_key(|&row| ranks[row as usize]));
        } else if !sort_keys.is_empty() {
            let comparator = LexicographicalComparator::try_new(&sort_keys)?;
            groups().for_each(|group| order[group].sort_by(|&a, &b| comparator.compare(a as usize, b as usize)));
        }
        if rows.num_columns() > 0 {
            rows = take_record_batch(&rows, &UInt32Array::from(order))?;
        }
        let mut columns = rows.columns().to_vec();
        for function in &self.functions {
            let parts = groups().map(|group| function.evaluate(&rows.slice(group.start, group.len())));
            let parts = parts.collect::<Result<Vec<_>, _>>()?;
            columns.push(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?);
        }
        Ok(RecordBatch::try_new(self.answer.clone(), columns)?)
    }
}
