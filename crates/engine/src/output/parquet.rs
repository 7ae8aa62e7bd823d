//! Parquet, with a row group encoded on each thread.

use std::io::Write;

use bytes::Bytes;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::arrow::datatypes::Schema;
use futures::TryStreamExt;
use headrig_encode::parquet::{Encoder, File};

use super::Rows;
use super::blocks::pipeline;
use crate::host::Host;
use crate::remote::files_in;
use crate::{Error, Result};

/// How much Arrow data makes a row group.
pub(crate) const ROW_GROUP: usize = 24 << 20;

pub(crate) async fn write(host: &Host, schema: &Schema, batches: Rows<'_>, out: impl Write + Send) -> Result<()> {
    let (mut file, encoder) = create(schema, out)?;
    pipeline(host, batches, ROW_GROUP, move |block| Ok(encoder.encode(&block)?), |group| Ok(file.append(group)?))
        .await?;
    Ok(file.close()?)
}

/// Makes one file of those that workers have [written](write).
pub(super) async fn join(schema: &Schema, mut files: Rows<'_>, out: impl Write + Send) -> Result<()> {
    let (mut whole, _) = create(schema, out)?;
    while let Some(batch) = files.try_next().await? {
        let all = Bytes::from_owner(ScalarBuffer::<u8>::from(batch.column(0).as_binary::<i32>().values().clone()));
        files_in(&batch).try_for_each(|(file, _)| whole.append_file(all.slice_ref(file)))?;
    }
    Ok(whole.close()?)
}

fn create<W: Write + Send>(schema: &Schema, out: W) -> Result<(File<W>, Encoder)> {
    if schema.fields().is_empty() {
        return Err(Error::other("the input has no columns, and a Parquet file needs one")
            .hint("check that the input is not empty"));
    }
    Ok(File::create(schema, out)?)
}
