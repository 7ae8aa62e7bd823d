//! Encodes an answer on the workers, so that the client need only put it together.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch, UInt64Array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use futures::{StreamExt, TryStreamExt, future, stream};
use headrig_stores::Inbox;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use crate::host::Host;
use crate::output::{blocks, parquet, write_parts};
use crate::verbs::relabel;
use crate::{Batches, Form, Result};

/// A row stands for a file: its name or its bytes, and how many rows of the answer it holds.
pub(super) fn files_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![
        Field::new("file", DataType::Binary, false),
        Field::new("rows", DataType::UInt64, false),
    ]))
}

pub(crate) fn files_in(batch: &RecordBatch) -> impl Iterator<Item = (&[u8], u64)> {
    let (files, rows) = (batch.column(0).as_binary::<i32>(), batch.column(1).as_primitive::<UInt64Type>());
    files.iter().flatten().zip(rows.values().iter().copied())
}

fn list(files: Vec<Vec<u8>>, rows: Vec<u64>) -> Result<RecordBatch> {
    let ends = OffsetBuffer::from_lengths(files.iter().map(Vec::len));
    let bytes = files.into_iter().reduce(|mut all, file| {
        all.extend(file);
        all
    });
    let (files, rows) = (BinaryArray::try_new(ends, bytes.unwrap_or_default().into(), None)?, UInt64Array::from(rows));
    Ok(RecordBatch::try_new(files_schema(), vec![Arc::new(files), Arc::new(rows)])?)
}

/// Writers block, so each runs on a thread that may.
#[derive(Clone)]
pub(super) struct Encoder {
    pub host: Arc<Host>,
    pub schema: SchemaRef,
}

impl Encoder {
    fn named(&self, batches: Batches) -> Batches {
        let schema = self.schema.clone();
        batches.and_then(move |batch| future::ready(relabel(&batch, &schema))).boxed()
    }

    /// Writes files to an inbox, and gives their names. Every attempt chooses new ones, so the files of one that was
    /// given up are never taken for another's.
    pub fn parts(self, inbox: Inbox, form: Form, batches: Batches) -> Batches {
        let write = move || {
            let mut names = Vec::new();
            let create = || {
                let name = format!("{:032x}", fastrand::u128(..));
                let part = self.host.stores.create_in(&inbox, &name)?;
                names.push(name.into_bytes());
                Ok(part)
            };
            let rows =
                Handle::current().block_on(write_parts(&self.host, &self.schema, form, self.named(batches), create))?;
            list(names, rows)
        };
        stream::once(async { spawn_blocking(write).await? }).boxed()
    }

    /// Gives a small Parquet file for each row group, for [`parquet::join`].
    pub fn row_groups(self, batches: Batches) -> Batches {
        let blocks = blocks(self.named(batches), parquet::ROW_GROUP);
        let encoded = blocks.and_then(move |block| {
            let (Encoder { host, schema }, rows) =
                (self.clone(), block.iter().map(RecordBatch::num_rows).sum::<usize>());
            let write = move || {
                let (mut file, block) = (Vec::new(), stream::iter(block).map(Ok).boxed());
                Handle::current().block_on(parquet::write(&host, &schema, block, &mut file))?;
                list(vec![file], vec![rows as u64])
            };
            async { spawn_blocking(write).await? }
        });
        encoded.boxed()
    }
}
