//! A hash join that can spill. DataFusion's own does the matching, but only ever holds a left side that is small.
//!
//! The left side is gathered first. If it turns out small, the right side streams past it. If not, that is gathered
//! too, and each bucket is joined by itself.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use futures::{StreamExt, TryStreamExt, future, stream};

use super::bucket::Bucket;
use super::exec::Partitions;
use super::phases::Gathering;
use super::shuffle::BUCKETS;
use super::{Everything, KeysFirst};
use crate::host::Host;
use crate::session::make_cancellable;
use crate::{Batches, Error, Plan, Result, streams};

/// Look-ups in a larger table miss the caches, which costs more than gathering the right side does.
const SMALL: usize = 8 << 20;

#[derive(Debug)]
pub(crate) struct Join {
    /// Its own inputs are not used.
    pub like: HashJoinExec,
    /// A guess at the size of the right side.
    pub right_bytes: Option<u64>,
}

impl Join {
    pub(super) async fn start(
        self: Arc<Self>,
        inputs: Vec<Plan>,
        host: Arc<Host>,
        context: Arc<TaskContext>,
    ) -> Result<Partitions> {
        let (left_keys, right_keys) = self.like.on().iter().cloned().unzip();
        let (left_form, left) = KeysFirst::new(left_keys, inputs[0].clone())?;
        let (right_form, right) = KeysFirst::new(right_keys, inputs[1].clone())?;
        let (schemas, threads) = ([left.schema(), right.schema()].into(), host.threads);
        let mut gathering = Gathering::new(self.like.on().len(), BUCKETS, schemas, 1, host, context.clone());
        gathering.read(0, &left, || Some(Box::new(Everything))).await?;

        let (left_bytes, limit) =
            (gathering.buckets.iter().map(|bucket| bucket.bytes()).sum::<usize>(), gathering.budget.limit());
        let would_spill = self.right_bytes.is_none_or(|bytes| bytes > limit as u64);
        if left_bytes <= (limit / 8).min(if would_spill { 1 << 30 } else { SMALL }) {
            let rows: Vec<_> = Bucket::join_small(gathering.buckets)
                .into_iter()
                .map(|bucket| left_form.undo(&bucket.load()?.0[0]))
                .collect();
            let join = self.plan(&left_form, rows, inputs[1].clone())?;
            return Ok(Arc::new(move |thread| {
                let own = (thread..join.output_partitioning().partition_count()).step_by(threads);
                Ok(stream::select_all(
                    own.map(|partition| execute(&join, partition, &context)).collect::<Result<Vec<_>>>()?,
                )
                .boxed())
            }));
        }

        gathering.read(1, &right, || Some(Box::new(Everything))).await?;
        let queue = gathering.into_queue(true);
        Ok(Arc::new(move |_| {
            let (this, forms, context) = (self.clone(), (left_form.clone(), right_form.clone()), context.clone());
            let joins = queue.clone().share().and_then(move |bucket| {
                future::ready(bucket.load().and_then(|(held, pieces)| {
                    let (left_form, right_form) = forms.clone();
                    let schema = right_form.original.clone();
                    let right = stream::iter(pieces.map(move |piece| right_form.undo(&piece?))).boxed();
                    let join = this.plan(
                        &left_form,
                        vec![left_form.undo(&held[0])],
                        streams::into_plan(schema, vec![right], None)?,
                    )?;
                    execute(&join, 0, &context)
                }))
            });
            Ok(joins.try_flatten().boxed())
        }))
    }

    fn plan(&self, form: &KeysFirst, left: Vec<Result<RecordBatch>>, right: Plan) -> Result<Plan> {
        let left = streams::into_plan(form.original.clone(), vec![stream::iter(left).boxed()], None)?;
        let join = self.like.builder().reset_state().with_partition_mode(PartitionMode::CollectLeft);
        make_cancellable(join.with_new_children(vec![left, right])?.build_exec()?)
    }
}

fn execute(join: &Plan, partition: usize, context: &Arc<TaskContext>) -> Result<Batches> {
    Ok(join.execute(partition, context.clone())?.map_err(Error::from).boxed())
}
