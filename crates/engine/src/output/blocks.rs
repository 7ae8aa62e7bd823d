//! Encodes blocks of rows on all threads, and hands the results on in order.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::Rows;
use crate::host::Host;
use crate::monitor::Stage;
use crate::{Result, size_of_rows};

/// Groups batches into blocks of about `size` bytes of Arrow data.
pub(crate) fn blocks(batches: Rows<'_>, size: usize) -> BoxStream<'_, Result<Vec<RecordBatch>>> {
    let blocks = stream::try_unfold(batches.fuse(), move |mut batches| async move {
        let (mut block, mut bytes) = (Vec::new(), 0);
        while bytes < size
            && let Some(batch) = batches.try_next().await?
        {
            if batch.num_rows() > 0 {
                bytes += size_of_rows(&batch);
                block.push(batch);
            }
        }
        Ok((!block.is_empty()).then_some((block, batches)))
    });
    blocks.boxed()
}

/// `size` is about how many bytes of Arrow data make a block.
pub(super) async fn pipeline<T: Send + 'static>(
    host: &Host,
    batches: Rows<'_>,
    size: usize,
    encode: impl Fn(Vec<RecordBatch>) -> Result<T> + Send + Sync + 'static,
    mut append: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    // The blocks under way count against the memory limit.
    let size = size.min((host.memory() / 8 / (host.threads + 1)).max(1 << 20));
    let blocks = blocks(batches, size);
    let encode = Arc::new(encode);
    let tasks = blocks.map(|block: Result<_>| {
        let (encode, monitor) = (encode.clone(), host.monitor.clone());
        SpawnedTask::spawn(async move { monitor.time(Stage::Encode, || encode(block?)) }).join().map(|joined| joined?)
    });
    let mut encoded = std::pin::pin!(tasks.buffered(host.threads + 1));
    while let Some(block) = encoded.try_next().await? {
        host.monitor.time(Stage::Write, || append(block))?;
    }
    Ok(())
}
