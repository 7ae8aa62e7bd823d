//! Parquet, with a row group encoded on each thread.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::{ArrowColumnChunk, compute_leaves};
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::Rows;
use super::blocks::pipeline;
use crate::context::Host;
use crate::functions::strict_cast;
use crate::{Error, Result};

/// How much Arrow data makes a row group.
const ROW_GROUP: usize = 24 << 20;

pub(super) async fn write(
    host: &Host,
    schema: &SchemaRef,
    batches: Rows<'_>,
    out: &mut (impl Write + Send),
) -> Result<()> {
    if schema.fields().is_empty() {
        return Err(Error::other("the input has no columns, and a Parquet file needs one")
            .hint("check that the input is not empty"));
    }
    let schema = Arc::new(Schema::new(schema.fields().iter().map(portable).collect::<Vec<_>>()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_write_batch_size(8192)
        .set_dictionary_page_size_limit(2 << 20);
    let (mut writer, factory) =
        ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?.into_serialized_writer()?;
    let encode = move |number, block: Vec<RecordBatch>| {
        let mut columns = factory.create_column_writers(number)?;
        let mut first_leaf = 0;
        // A column at a time, so that its dictionary stays in the cache.
        for (index, field) in schema.fields().iter().enumerate() {
            let mut count = 0;
            for batch in &block {
                let leaves = compute_leaves(field, &strict_cast(batch.column(index), field.data_type())?)?;
                leaves.iter().zip(&mut columns[first_leaf..]).try_for_each(|(leaf, column)| column.write(leaf))?;
                count = leaves.len();
            }
            first_leaf += count;
        }
        Ok(columns.into_iter().map(|column| column.close()).collect::<Result<Vec<ArrowColumnChunk>, _>>()?)
    };
    pipeline(host, batches, ROW_GROUP, encode, |chunks| {
        let mut group = writer.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        Ok(group.close().map(drop)?)
    })
    .await?;
    Ok(writer.close().map(drop)?)
}

/// Spark reads neither nanoseconds nor times of day, and Parquet has no whole seconds.
fn portable(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond | TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        DataType::Time32(_)
        | DataType::Time64(_)
        | DataType::Duration(_)
        | DataType::Interval(_)
        | DataType::Utf8View => DataType::Utf8,
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(portable).collect()),
        DataType::List(item) => DataType::List(portable(item)),
        other => other.clone(),
    };
    Arc::new((**field).clone().with_data_type(data_type))
}
