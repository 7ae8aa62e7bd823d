//! Gathered rows as they cross a cluster's shuffle.
//!
//! A parcel is one row to Ballista, and holds thousands of one bucket's. So rows are hashed, sorted and packed once,
//! just as in one process, and the task that receives a parcel need not open it before its bucket's turn.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch, UInt32Array, UInt64Array};
use datafusion::arrow::buffer::{OffsetBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type, UInt64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::common::hash_utils::create_hashes;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::Analysis;
use super::shuffle::{BUCKETS, Budget, Part, Partitioner};
use crate::host::Host;
use crate::{Batches, Result};

/// Parcels are made once so many bytes have been gathered.
const LOAD: usize = 16 << 20;

/// What those who send and receive them must agree on.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Parcels {
    /// Of the rows of each input.
    pub schemas: Vec<SchemaRef>,
    /// For each partition of the shuffle, an address that leads there. Only an even load depends on that.
    addresses: Vec<u32>,
}

impl Parcels {
    pub fn new(schemas: Vec<SchemaRef>, partitions: usize) -> Result<Parcels> {
        let candidates: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..32 * partitions as u32));
        let (mut hashes, mut addresses) = (vec![0; candidates.len()], vec![0; partitions]);
        create_hashes([&candidates], REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
        hashes.iter().zip(0..).for_each(|(hash, address)| addresses[(hash % partitions as u64) as usize] = address);
        Ok(Parcels { schemas, addresses })
    }

    /// The shuffle goes by the first column.
    pub fn schema() -> SchemaRef {
        let columns = [
            ("address", DataType::UInt32),
            ("bucket", DataType::UInt32),
            ("rows", DataType::UInt64),
            ("packed", DataType::Binary),
        ];
        Arc::new(Schema::new(columns.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec()))
    }

    /// Each partition gets as many.
    pub(super) fn buckets(&self) -> usize {
        BUCKETS.next_multiple_of(self.addresses.len())
    }

    /// Gathers one partition of an analysis's input.
    pub fn send(
        self: Arc<Self>,
        analysis: Arc<dyn Analysis>,
        input: usize,
        host: Arc<Host>,
        context: &TaskContext,
        batches: Batches,
    ) -> Batches {
        let partitioner =
            Partitioner::new(analysis.keys(), self.buckets(), Budget::new(host, context.memory_pool()).into(), 0);
        let loads = stream::try_unfold(Some((batches, analysis.gather(input), partitioner)), async |state| {
            let Some((mut batches, mut gather, mut partitioner)) = state else { return Ok(None) };
            let mut has_more = true;
            while has_more && !partitioner.has(LOAD) {
                let batch = batches.try_next().await?;
                has_more = batch.is_some();
                partitioner.gather(&mut *gather, batch)?;
            }
            Ok(Some((partitioner.take(), has_more.then_some((batches, gather, partitioner)))))
        });
        loads.map(move |load: Result<_>| self.wrap(load?)).boxed()
    }

    fn wrap(&self, load: Vec<Vec<Part>>) -> Result<RecordBatch> {
        let (mut buckets, mut rows, mut ends) = (Vec::new(), Vec::new(), vec![0]);
        let mut bytes = Vec::with_capacity(load.iter().flatten().map(Part::len).sum());
        for (parts, bucket) in load.iter().zip(0u32..) {
            for parts in Part::stretches(parts) {
                parts.iter().try_for_each(|part| part.read().map(|part| bytes.extend_from_slice(&part)))?;
                buckets.push(bucket);
                rows.push(parts.iter().map(|part| part.rows as u64).sum::<u64>());
                ends.push(i32::try_from(bytes.len()).map_err(|_| ArrowError::OffsetOverflowError(bytes.len()))?);
            }
        }
        let addresses = buckets.iter().map(|&bucket| self.addresses[bucket as usize % self.addresses.len()]);
        let columns: Vec<ArrayRef> = vec![
            Arc::new(UInt32Array::from_iter_values(addresses)),
            Arc::new(UInt32Array::from(buckets)),
            Arc::new(UInt64Array::from(rows)),
            Arc::new(BinaryArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None)?),
        ];
        Ok(RecordBatch::try_new(Parcels::schema(), columns)?)
    }
}

pub(super) fn receive(parcels: &RecordBatch, partitioner: &mut Partitioner) -> Result<()> {
    let (buckets, rows) =
        (parcels.column(1).as_primitive::<UInt32Type>(), parcels.column(2).as_primitive::<UInt64Type>());
    let (bounds, bytes) =
        (parcels.column(3).as_binary::<i32>().offsets(), parcels.column(3).as_binary::<i32>().values());
    let part =
        |row| (buckets.value(row) as usize, (rows.value(row) as usize, bounds[row] as usize..bounds[row + 1] as usize));
    partitioner.keep(ScalarBuffer::<u8>::from(bytes.clone()), (0..parcels.num_rows()).map(part))
}
