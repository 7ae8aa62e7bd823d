//! The operator's two phases: rows go into buckets, and threads take the buckets one by one.

use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};

use super::bucket::Bucket;
use super::shuffle::{Budget, Partitioner};
use super::{Gather, parcels};
use crate::host::Host;
use crate::{Error, ErrorKind, Plan, Result, lock};

pub(super) struct Gathering {
    keys: usize,
    context: Arc<TaskContext>,
    pub budget: Arc<Budget>,
    pub buckets: Vec<Bucket>,
}

impl Gathering {
    /// Of the inputs with these `schemas`, the first `held` are later loaded whole, and the others piece by piece.
    pub fn new(
        keys: usize,
        buckets: usize,
        schemas: Arc<[SchemaRef]>,
        held: usize,
        host: Arc<Host>,
        context: Arc<TaskContext>,
    ) -> Gathering {
        let budget = Arc::new(Budget::new(host, context.memory_pool()));
        Gathering { keys, buckets: Bucket::all(buckets, schemas, held, &budget, 0), budget, context }
    }

    /// Reads all partitions of an input at once, each through a `gather` of its own. Without one, it has [parcels].
    pub async fn read(
        &mut self,
        index: usize,
        input: &Plan,
        gather: impl Fn() -> Option<Box<dyn Gather>>,
    ) -> Result<()> {
        let tasks = (0..input.output_partitioning().partition_count()).map(|partition| {
            let (batches, mut gather) = (input.execute(partition, self.context.clone()), gather());
            let mut partitioner = Partitioner::new(self.keys, self.buckets.len(), self.budget.clone(), 0);
            let task = SpawnedTask::spawn(async move {
                let mut batches = batches?;
                while let Some(batch) = batches.try_next().await? {
                    match &mut gather {
                        Some(gather) => partitioner.gather(&mut **gather, Some(batch))?,
                        None => parcels::receive(&batch, &mut partitioner)?,
                    }
                }
                gather.map_or(Ok(()), |mut gather| partitioner.gather(&mut *gather, None))?;
                Ok::<_, Error>(partitioner.take())
            });
            task.join().map(|joined| joined?)
        });
        let mut tasks: FuturesUnordered<_> = tasks.collect();
        while let Some(parts) = tasks.try_next().await? {
            self.buckets.iter_mut().zip(parts).for_each(|(bucket, parts)| bucket.add(index, parts));
        }
        Ok(())
    }

    /// With a [careful twin](super::Analysis::has_careful_twin), a key that does not fit in memory is a failure.
    pub fn into_queue(self, has_careful_twin: bool) -> Arc<Queue> {
        let mut sizes: Vec<usize> = self.buckets.iter().map(Bucket::bytes).filter(|&bytes| bytes > 0).collect();
        sizes.sort_unstable();
        let (usual_bytes, mut buckets) =
            (sizes.get(sizes.len() / 2).copied().unwrap_or(0), Bucket::join_small(self.buckets));
        // The largest is taken first, so that the threads end together.
        buckets.sort_by_cached_key(Bucket::bytes);
        Arc::new(Queue {
            keys: self.keys,
            host: self.budget.host.clone(),
            has_careful_twin,
            usual_bytes,
            buckets: Mutex::new(buckets),
        })
    }
}

/// The buckets that no thread has taken yet.
pub(super) struct Queue {
    keys: usize,
    host: Arc<Host>,
    has_careful_twin: bool,
    /// The median size, before any were joined or split.
    usual_bytes: usize,
    buckets: Mutex<Vec<Bucket>>,
}

impl Queue {
    /// One thread's share. Yielding between buckets lets the tasks that encode the output have their turn.
    pub fn share(self: Arc<Self>) -> impl Stream<Item = Result<Bucket>> + Send {
        stream::iter(std::iter::from_fn(move || self.next().transpose()))
            .then(|bucket| tokio::task::yield_now().map(|()| bucket))
    }

    fn next(&self) -> Result<Option<Bucket>> {
        loop {
            self.host.monitor.check()?;
            let Some(bucket) = lock(&self.buckets).pop() else { return Ok(None) };
            if bucket.is_too_large(self.usual_bytes) {
                let mut smaller = Bucket::join_small(bucket.split(self.keys)?);
                smaller.sort_by_cached_key(Bucket::bytes);
                lock(&self.buckets).extend(smaller);
            } else if self.has_careful_twin && bucket.is_beyond_budget() {
                return Err(Error::new(ErrorKind::OutOfMemory, "one key has more rows than fit in memory"));
            } else if !bucket.is_empty() {
                return Ok(Some(bucket));
            }
        }
    }
}
