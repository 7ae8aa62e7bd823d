//! The gathered rows that one thread takes at once.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;

use super::Everything;
use super::shuffle::{BUCKETS, Budget, Part, Partitioner, unpack};
use crate::Result;
use crate::monitor::Stage;

/// A bucket is split at most this often: what is still too large then is one key.
const MOST_SPLITS: u64 = 3;
/// Fewer bytes are not worth a batch of their own.
const SMALL: usize = 256 << 10;
/// So large a bucket misses the caches so often that splitting it pays.
const SLOW: usize = 64 << 20;

/// All rows of some keys.
#[derive(Debug)]
pub(super) struct Bucket {
    schemas: Arc<[SchemaRef]>,
    /// For each input.
    parts: Vec<Vec<Part>>,
    /// How many of the inputs are loaded whole. Only those count toward its size.
    held: usize,
    budget: Arc<Budget>,
    level: u64,
}

impl Bucket {
    pub fn all(count: usize, schemas: Arc<[SchemaRef]>, held: usize, budget: &Arc<Budget>, level: u64) -> Vec<Bucket> {
        let parts = || schemas.iter().map(|_| Vec::new()).collect();
        (0..count)
            .map(|_| Bucket { schemas: schemas.clone(), parts: parts(), held, budget: budget.clone(), level })
            .collect()
    }

    pub fn add(&mut self, input: usize, mut parts: Vec<Part>) {
        self.parts[input].append(&mut parts);
    }

    /// Every bucket costs a few dozen calls, which would be most of a small job.
    pub fn join_small(buckets: Vec<Bucket>) -> Vec<Bucket> {
        let mut joined: Vec<(Bucket, usize)> = Vec::new();
        for bucket in buckets {
            let (bytes, most) = (bucket.bytes(), SMALL.min(bucket.most_bytes()));
            match joined.last_mut().filter(|(_, sum)| sum + bytes <= most) {
                Some((last, sum)) => {
                    bucket.parts.into_iter().enumerate().for_each(|(input, parts)| last.add(input, parts));
                    *sum += bytes;
                }
                None => joined.push((bucket, bytes)),
            }
        }
        joined.into_iter().map(|(bucket, _)| bucket).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.parts.iter().all(Vec::is_empty)
    }

    pub fn bytes(&self) -> usize {
        // Packing saves about four bytes of each value.
        let unpacked = |(parts, schema): (&Vec<Part>, &SchemaRef)| {
            parts.iter().map(|part| part.len() + 4 * part.rows * schema.fields().len()).sum::<usize>()
        };
        self.parts[..self.held].iter().zip(&self.schemas[..]).map(unpacked).sum()
    }

    /// An analysis needs a few times a bucket's size, on each thread.
    fn most_bytes(&self) -> usize {
        (self.budget.limit() / 8 / self.budget.host.threads).clamp(16 << 10, 512 << 20)
    }

    /// Whether it should be split: to fit in memory, or to suit the caches. The second is in vain for one that is far
    /// larger than is `usual`, since that is mostly one key.
    pub fn is_too_large(&self, usual: usize) -> bool {
        let bytes = self.bytes();
        self.level < MOST_SPLITS && (bytes > self.most_bytes() || (SLOW..2 * usual).contains(&bytes))
    }

    /// Whether one key alone takes more than a thread's share, or than one batch can hold.
    pub fn is_beyond_budget(&self) -> bool {
        self.bytes() > (self.budget.limit() / 4 / self.budget.host.threads).min(1 << 30)
    }

    pub fn split(self, keys: usize) -> Result<Vec<Bucket>> {
        let (bytes, mut smaller) =
            (self.bytes(), Bucket::all(BUCKETS, self.schemas.clone(), self.held, &self.budget, self.level + 1));
        for (input, parts) in self.parts.into_iter().enumerate() {
            let mut partitioner = Partitioner::new(keys, BUCKETS, self.budget.clone(), self.level + 1);
            for part in parts {
                partitioner.gather(&mut Everything, Some(unpack(&self.schemas[input], vec![part])?))?;
            }
            partitioner.gather(&mut Everything, None)?;
            smaller.iter_mut().zip(partitioner.take()).for_each(|(bucket, parts)| bucket.add(input, parts));
        }
        // A bucket that has hardly shrunk is one key.
        smaller.iter_mut().filter(|bucket| bucket.bytes() > bytes / 2).for_each(|bucket| bucket.level = MOST_SPLITS);
        Ok(smaller)
    }

    /// A batch for each input that is held, and the rows of the next input, if there is one, in pieces.
    pub fn load(mut self) -> Result<(Vec<RecordBatch>, impl Iterator<Item = Result<RecordBatch>>)> {
        let held = self.schemas.iter().zip(self.parts.drain(..self.held)).map(|(schema, parts)| unpack(schema, parts));
        let held = self.budget.host.monitor.time(Stage::Group, || held.collect::<Result<_>>())?;
        let mut rest = self.parts.pop().unwrap_or_default();
        let pieces = std::iter::from_fn(move || {
            let (mut parts, mut bytes) = (Vec::new(), 0);
            while let Some(part) = rest.pop_if(|_| bytes < SMALL) {
                bytes += part.len();
                parts.push(part);
            }
            (!parts.is_empty()).then(|| unpack(&self.schemas[self.held], parts))
        });
        Ok((held, pieces))
    }
}
