//! The files that a job reads, and the temporary ones that stand for a table or a persisted input.

use std::sync::{Arc, Mutex, MutexGuard};

use headrig::arrow::array::{AsArray, RecordBatch, RecordBatchReader, StructArray};
use headrig::arrow::compute::cast;
use headrig::arrow::datatypes::{DataType, FieldRef, Schema};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use pyo3::prelude::*;
use tempfile::TempPath;

use crate::options::Shared;
use crate::stream;
use crate::watch::{raise, watch};

/// A row group is what one thread reads at a time.
const ROW_GROUP: usize = 128 << 10;

#[derive(Clone, Default)]
pub(crate) struct Files {
    pub input: headrig::Input,
    /// The Parquet file that a table was written to. It is removed with the last clone.
    _table: Option<Arc<TempPath>>,
}

#[pyclass(frozen, module = "headrig._native")]
pub(crate) struct Input(Mutex<Files>);

impl Input {
    fn of(input: headrig::Input, table: Option<TempPath>) -> Input {
        Input(Mutex::new(Files { input, _table: table.map(Arc::new) }))
    }

    pub fn files(&self) -> MutexGuard<'_, Files> {
        headrig::lock(&self.0)
    }
}

/// Polars keeps text as views. Parquet's writer cannot take them from inside a dictionary, nor pandas from a list.
fn without_views(field: &FieldRef) -> FieldRef {
    let plain = match field.data_type() {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::List(item) => DataType::List(without_views(item)),
        DataType::LargeList(item) => DataType::LargeList(without_views(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(without_views(item), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(without_views(entries), *is_sorted),
        DataType::Dictionary(_, values) => {
            return without_views(&Arc::new((**field).clone().with_data_type((**values).clone())));
        }
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(without_views).collect()),
        _ => return field.clone(),
    };
    Arc::new((**field).clone().with_data_type(plain))
}

#[pymethods]
impl Input {
    #[new]
    fn new(addresses: Vec<String>) -> Input {
        Input::of(headrig::Input { addresses, ..Default::default() }, None)
    }

    #[staticmethod]
    fn of_table(table: &Bound<'_, PyAny>, options: Vec<String>, watcher: &Bound<'_, PyAny>) -> PyResult<Input> {
        let folder = Shared::parse(table.py(), &options)?.running.temp_dir.unwrap_or_else(std::env::temp_dir);
        let batches = stream::import(table)?;
        // Parquet's writer would panic.
        if batches.schema().flattened_fields().iter().any(|field| matches!(field.data_type(), DataType::Union(..))) {
            return Err(raise(
                table.py(),
                "Usage",
                "a table with a union type cannot be read\nhint: cast or drop that column",
                None,
                None,
            ));
        }
        let (file, path) =
            tempfile::Builder::new().prefix("headrig-").suffix(".parquet").tempfile_in(folder)?.into_parts();
        watch(watcher, move |monitor| {
            let properties = WriterProperties::builder()
                .set_max_row_group_row_count(Some(ROW_GROUP))
                .set_statistics_enabled(EnabledStatistics::None);
            let schema = Schema::new(batches.schema().fields().iter().map(without_views).collect::<Vec<_>>());
            let row = DataType::Struct(schema.fields().clone());
            let mut writer = ArrowWriter::try_new(file, schema.into(), Some(properties.build()))?;
            for batch in batches {
                let batch = batch?;
                for start in (0..batch.num_rows()).step_by(ROW_GROUP) {
                    monitor.check()?;
                    let rows = StructArray::from(batch.slice(start, ROW_GROUP.min(batch.num_rows() - start)));
                    writer.write(&RecordBatch::from(cast(&rows, &row)?.as_struct()))?;
                }
            }
            Ok(writer.close().map(drop)?)
        })?;
        let addresses = vec![path.to_string_lossy().into_owned()];
        Ok(Input::of(headrig::Input { addresses, ..Default::default() }, Some(path)))
    }

    fn keep(&self, options: Vec<String>, watcher: &Bound<'_, PyAny>) -> PyResult<Input> {
        let (Shared { reading, running, .. }, files) = (Shared::parse(watcher.py(), &options)?, self.files().clone());
        let keep = move |monitor| {
            let Files { input, _table } = files;
            headrig::Input { reading: Some(reading), ..input }.keep(&running, monitor)
        };
        Ok(Input::of(watch(watcher, keep)?, None))
    }

    /// Lets go of any temporary files. Python does not promise to drop every object before it exits.
    fn close(&self) {
        *self.files() = Files::default();
    }
}
