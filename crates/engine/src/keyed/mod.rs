//! One operator for the analyses that must see all rows of a key together.
//!
//! It runs in two phases. First each input partition is [gathered](Gather) into runs that are sorted by a hash of the
//! key, in memory or on disk. Then each thread takes a bucket of keys, small enough for its caches, and an [`Analysis`]
//! turns that into output rows. Nothing is sorted as a whole, and rows move once.
//!
//! The operator is right on any input that holds all rows of each of its keys. Embedded, it reads all partitions
//! and needs no exchange before it. On a cluster, the tasks that scan do the gathering, and send it [`Parcels`].

mod bucket;
mod dictionary;
mod exec;
mod groups;
mod join;
mod keys_first;
mod parcels;
mod phases;
mod shuffle;

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
pub(crate) use dictionary::Dictionary;
pub(crate) use exec::KeyedExec;
pub(crate) use groups::Groups;
pub(crate) use join::Join;
pub(crate) use keys_first::KeysFirst;
pub(crate) use parcels::Parcels;

use crate::Result;

/// The first columns of every input are the keys, and have the same types.
pub(crate) trait Analysis: Debug + Send + Sync {
    fn keys(&self) -> usize;

    /// The state of one partition of an input.
    fn gather(self: Arc<Self>, input: usize) -> Box<dyn Gather>;

    /// Whether [careful](crate::session::Tactics) tactics would do without it, and so need not hold a key's rows at once.
    fn has_careful_twin(&self) -> bool {
        false
    }

    /// `inputs` has a batch for each input, with every gathered row of some keys.
    fn finish(&self, inputs: &[RecordBatch]) -> Result<RecordBatch>;
}

pub(crate) trait Gather: Send {
    /// Drops the rows that are of no use. It may also hold rows back, or give some that it held.
    fn admit(&mut self, batch: RecordBatch) -> Result<RecordBatch>;

    /// What it still holds at the end of the partition.
    fn held_back(&mut self) -> Result<Option<RecordBatch>> {
        Ok(None)
    }

    /// May replace a run of rows by fewer that give the same answer.
    fn condense(&mut self, _run: &[RecordBatch]) -> Result<Option<RecordBatch>> {
        Ok(None)
    }
}

/// Gathers every row as it is.
pub(crate) struct Everything;

impl Gather for Everything {
    fn admit(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        Ok(batch)
    }
}
