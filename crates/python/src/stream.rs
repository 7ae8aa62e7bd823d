//! Arrow batches to and from Python, by the Arrow PyCapsule interface.

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use headrig::Spooled;
use headrig::arrow::array::{RecordBatch, RecordBatchIterator};
use headrig::arrow::datatypes::SchemaRef;
use headrig::arrow::error::ArrowError;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const CAPSULE: &CStr = c"arrow_array_stream";

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// Batches that can be read any number of times.
#[pyclass(frozen, module = "headrig._native")]
pub(crate) struct Stream {
    schema: SchemaRef,
    start: Arc<dyn Fn() -> Batches + Send + Sync>,
}

impl From<Spooled> for Stream {
    fn from(spooled: Spooled) -> Stream {
        let external = |error| ArrowError::ExternalError(Box::new(error));
        let schema = spooled.schema.clone();
        Stream {
            schema,
            start: Arc::new(move || Box::new(spooled.batches().map(move |batch| batch.map_err(external)))),
        }
    }
}

impl From<RecordBatch> for Stream {
    fn from(batch: RecordBatch) -> Stream {
        Stream { schema: batch.schema(), start: Arc::new(move || Box::new([Ok(batch.clone())].into_iter())) }
    }
}

#[pymethods]
impl Stream {
    /// The interface lets a producer ignore the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let reader = RecordBatchIterator::new((self.start)(), self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE)
    }
}

/// Reads any object that has `__arrow_c_stream__`.
pub(crate) fn import(table: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(CAPSULE))?;
    // SAFETY: a capsule of this name holds an `ArrowArrayStream`, and lives until this function returns. `from_raw`
    // moves the stream out and marks the original as released, which the capsule's destructor must respect.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }
        .map_err(|error| PyTypeError::new_err(format!("this is not a table that can be read: {error}")))
}
