//! Sorts rows into buckets by a hash of their keys, and spills them when memory runs short.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use headrig_encode::packed::{Packed, Unpacker, pack};

use super::{Everything, Gather};
use crate::host::Host;
use crate::monitor::Stage;
use crate::scratch::Scratch;
use crate::{Result, size_of_rows};

pub(super) const BUCKETS: usize = 256;
/// Rows are sorted in runs of about this many bytes, which stay in the processor's caches.
const RUN: usize = 4 << 20;

/// The memory that gathered rows may take, shared by all threads.
#[derive(Debug)]
pub(super) struct Budget {
    pub host: Arc<Host>,
    /// Tells DataFusion's own operators how much is taken.
    held: MemoryReservation,
}

impl Budget {
    pub fn new(host: Arc<Host>, pool: &Arc<dyn MemoryPool>) -> Budget {
        Budget { host, held: MemoryConsumer::new("Keyed").register(pool) }
    }

    pub fn limit(&self) -> usize {
        self.host.memory() / 2
    }
}

/// Bytes that count against a budget, until this is dropped.
struct Held<T> {
    bytes: T,
    budget: Arc<Budget>,
    size: usize,
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        self.budget.held.shrink(self.size);
    }
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Held<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

/// Some [packed](headrig_encode::packed) rows of one bucket.
#[derive(Debug)]
pub(super) struct Part {
    pub rows: usize,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Memory(Bytes),
    Disk(Scratch, Range<u64>),
}

impl Part {
    pub fn len(&self) -> usize {
        match &self.place {
            Place::Memory(bytes) => bytes.len(),
            Place::Disk(_, range) => (range.end - range.start) as usize,
        }
    }

    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        match &self.place {
            Place::Memory(bytes) => Ok(bytes[..].into()),
            Place::Disk(scratch, range) => scratch.read(range.clone()).map(Cow::from),
        }
    }

    /// Splits parts into stretches of about a run's size. One key may fill a bucket, and joining all would double it.
    pub fn stretches(parts: &[Part]) -> impl Iterator<Item = &[Part]> {
        let count = parts.iter().map(Part::len).sum::<usize>() / RUN + 1;
        parts.chunks(parts.len().div_ceil(count).max(1))
    }
}

/// Each part is let go of as soon as it is read.
pub(super) fn unpack(schema: &SchemaRef, parts: Vec<Part>) -> Result<RecordBatch> {
    let mut unpacker = Unpacker::new(schema.clone(), parts.iter().map(|part| part.rows).sum());
    for part in parts {
        // SAFETY: a part was packed here, or by a worker that has the cluster's key.
        unsafe { unpacker.add(&part.read()?) }?;
    }
    Ok(unpacker.finish()?)
}

/// Sorts the rows of one input partition.
pub(super) struct Partitioner {
    keys: usize,
    budget: Arc<Budget>,
    /// Chooses the hash, so that a bucket that is split spreads out.
    level: u64,
    pending: Vec<RecordBatch>,
    pending_bytes: usize,
    /// For each bucket, its parts on disk and those still in memory.
    spilled: Vec<Vec<Part>>,
    resident: Vec<Vec<Part>>,
    resident_bytes: usize,
    scratch: Option<Scratch>,
}

impl Partitioner {
    pub fn new(keys: usize, buckets: usize, budget: Arc<Budget>, level: u64) -> Partitioner {
        let [spilled, resident] = [(); 2].map(|()| (0..buckets).map(|_| Vec::new()).collect());
        Partitioner {
            keys,
            budget,
            level,
            pending: Vec::new(),
            pending_bytes: 0,
            spilled,
            resident,
            resident_bytes: 0,
            scratch: None,
        }
    }

    /// A thread's share of the budget.
    fn share(&self) -> usize {
        self.budget.limit() / self.budget.host.threads
    }

    /// Gathers a batch, or with `None` all that the gatherer still holds.
    pub fn gather(&mut self, gather: &mut dyn Gather, batch: Option<RecordBatch>) -> Result<()> {
        if let Some(batch) = batch {
            return self.push(gather.admit(batch)?, gather);
        }
        gather.held_back()?.map_or(Ok(()), |batch| self.push(batch, &mut Everything))?;
        self.flush(gather, 0)
    }

    fn push(&mut self, batch: RecordBatch, gather: &mut dyn Gather) -> Result<()> {
        if batch.num_rows() > 0 {
            self.pending_bytes += size_of_rows(&batch);
            self.pending.push(batch);
        }
        let run = RUN.min(self.share() / 4);
        if self.pending_bytes > run { self.flush(gather, run / 2) } else { Ok(()) }
    }

    /// Makes a run of the pending rows, unless they condense to fewer than `least` bytes.
    fn flush(&mut self, gather: &mut dyn Gather, least: usize) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let packed = self.budget.host.monitor.clone().time(Stage::Partition, || {
            if let Some(condensed) = gather.condense(&self.pending)? {
                (self.pending_bytes, self.pending) = (size_of_rows(&condensed), vec![condensed]);
            }
            (self.pending_bytes >= least).then(|| self.sort()).transpose()
        })?;
        let Some(Packed { bytes, parts }) = packed else { return Ok(()) };
        self.keep(bytes, parts.into_iter().enumerate())
    }

    fn sort(&mut self) -> Result<Packed> {
        let (run, seed) =
            (std::mem::take(&mut self.pending), RandomState::with_seed(0x6865_6164_7269_6700 + self.level));
        let (mut hashes, mut buckets, count) =
            (Vec::new(), Vec::with_capacity(run.iter().map(RecordBatch::num_rows).sum()), self.resident.len());
        for batch in &run {
            hashes.clear();
            hashes.resize(batch.num_rows(), 0);
            create_hashes(&batch.columns()[..self.keys], &seed, &mut hashes)?;
            buckets.extend(
                hashes
                    .iter()
                    .map(|hash| (((hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * count as u64) >> 32) as u32),
            );
        }
        self.pending_bytes = 0;
        Ok(pack(&run, &buckets, count)?)
    }

    /// Takes packed rows, given the bucket, the count of rows and the place of each part.
    pub fn keep(
        &mut self,
        bytes: impl AsRef<[u8]> + Send + 'static,
        parts: impl ExactSizeIterator<Item = (usize, (usize, Range<usize>))>,
    ) -> Result<()> {
        let size = bytes.as_ref().len() + parts.len() * size_of::<Part>();
        self.budget.held.grow(size);
        self.resident_bytes += size;
        let bytes = Bytes::from_owner(Held { bytes, budget: self.budget.clone(), size });
        for (bucket, (rows, range)) in parts.filter(|(_, (rows, _))| *rows > 0) {
            self.resident[bucket].push(Part { rows, place: Place::Memory(bytes.slice(range)) });
        }
        // Earlier inputs may hold most of the budget, and what they hold stays. So a thread always gets a little.
        if self.budget.held.size() > self.budget.limit() && self.resident_bytes > self.share() / 4 {
            self.budget.host.monitor.clone().time(Stage::Spill, || self.spill())?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        let scratch = match &self.scratch {
            Some(scratch) => scratch,
            None => self.scratch.insert(Scratch::new(&self.budget.host.temp_dir)?),
        };
        let mut joined = Vec::new();
        for (resident, spilled) in self.resident.iter_mut().zip(&mut self.spilled) {
            for parts in Part::stretches(&std::mem::take(resident)) {
                joined.clear();
                parts.iter().try_for_each(|part| part.read().map(|bytes| joined.extend_from_slice(&bytes)))?;
                let rows = parts.iter().map(|part| part.rows).sum();
                spilled.push(Part { rows, place: Place::Disk(scratch.clone(), scratch.append(&joined)?) });
            }
        }
        self.resident_bytes = 0;
        Ok(())
    }

    /// Whether it holds `enough` bytes, or so many that it might soon spill.
    pub fn has(&self, enough: usize) -> bool {
        self.resident_bytes >= enough.min(self.share() / 4)
    }

    /// The parts of each bucket so far.
    pub fn take(&mut self) -> Vec<Vec<Part>> {
        self.resident_bytes = 0;
        self.spilled
            .iter_mut()
            .zip(&mut self.resident)
            .map(|(spilled, resident)| spilled.drain(..).chain(resident.drain(..)).collect())
            .collect()
    }
}
