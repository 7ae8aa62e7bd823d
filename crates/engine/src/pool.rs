//! The limit on the memory of DataFusion's operators.

use std::fmt;

use datafusion::common::Result as PlanResult;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

use crate::Error;

/// DataFusion's fair pool, except that it refuses nothing that is needed to make progress.
///
/// - `RepartitionExec` is not counted. Its queues stay short as long as every output partition is being read.
/// - Merges are not counted either. They hold a batch or two of each of a bounded number of inputs.
/// - A nested-loop join is refused in our own words. In DataFusion's, it would execute its left side a second time,
///   which not every operator can do.
/// - Any operator may have a few batches, however many others there are to share with.
#[derive(Debug)]
pub(crate) struct Pool(FairSpillPool);

impl Pool {
    pub fn new(bytes: usize) -> Pool {
        Pool(FairSpillPool::new(bytes))
    }
}

fn is_exempt(consumer: &MemoryConsumer) -> bool {
    ["RepartitionExec", "SortPreservingMergeExec", "ExternalSorterMerge"]
        .iter()
        .any(|name| consumer.name().starts_with(name))
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "headrig"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        if !is_exempt(consumer) {
            self.0.register(consumer);
        }
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        if !is_exempt(consumer) {
            self.0.unregister(consumer);
        }
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        if !is_exempt(reservation.consumer()) {
            self.0.grow(reservation, additional);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        if !is_exempt(reservation.consumer()) {
            self.0.shrink(reservation, shrink);
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> PlanResult<()> {
        const FEW_BATCHES: usize = 16 << 20;
        if is_exempt(reservation.consumer()) || reservation.size() + additional <= FEW_BATCHES {
            self.grow(reservation, additional);
            return Ok(());
        }
        self.0.try_grow(reservation, additional).map_err(|refusal| {
            if reservation.consumer().name().starts_with("NestedLoopJoin") {
                Error::from(refusal).into()
            } else {
                refusal
            }
        })
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
