//! Makes the library's jobs, and runs them.

use headrig::{Output, Reading, Report, Verb};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::input::{Files, Input};
use crate::options::{Shared, parse};
use crate::stream::Stream;
use crate::watch::{raise, watch};

/// A question that can be run any number of times.
#[pyclass(frozen, module = "headrig._native")]
pub(crate) struct Job {
    verb: Verb,
    shared: Shared,
    inputs: Vec<(Option<String>, Py<Input>, Reading)>,
}

impl Job {
    fn run<T: Send + 'static>(
        &self,
        watcher: &Bound<'_, PyAny>,
        finish: impl FnOnce(&headrig::Job) -> headrig::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let files: Vec<Files> = self.inputs.iter().map(|(_, input, _)| input.get().files().clone()).collect();
        let mut job = headrig::Job::new(self.verb.clone(), [""; 0]);
        (job.reading, job.running) = (self.shared.reading.clone(), self.shared.running.clone());
        for ((name, _, reading), files) in self.inputs.iter().zip(&files) {
            job.inputs.push(headrig::Input {
                name: name.clone(),
                reading: Some(reading.clone()),
                ..files.input.clone()
            });
        }
        let cluster = self.shared.cluster.clone();
        watch(watcher, move |monitor| {
            let _open = files;
            finish(&headrig::Job { monitor, cluster: cluster.client()?, ..job })
        })
    }
}

#[pymethods]
impl Job {
    #[new]
    fn new(
        py: Python<'_>,
        verb: &str,
        own: Vec<String>,
        shared: Vec<String>,
        inputs: Vec<(Option<String>, Py<Input>, Vec<String>)>,
    ) -> PyResult<Job> {
        let verb = match verb {
            "head" => Verb::Head(parse(py, &own)?),
            "schema" => Verb::Schema,
            "count" => Verb::Count(parse(py, &own)?),
            "trend" => Verb::Trend(parse(py, &own)?),
            "sessions" => Verb::Sessions(parse(py, &own)?),
            "heatmap" => Verb::Heatmap(parse(py, &own)?),
            "convert" => Verb::Convert(parse(py, &own)?),
            "sql" => Verb::Sql(parse(py, &own)?),
            _ => return Err(raise(py, "Usage", &format!("there is no verb `{verb}`"), None, None)),
        };
        let inputs =
            inputs.into_iter().map(|(name, input, options)| Ok((name, input, Shared::parse(py, &options)?.reading)));
        Ok(Job { verb, shared: Shared::parse(py, &shared)?, inputs: inputs.collect::<PyResult<_>>()? })
    }

    fn spool<'py>(&self, watcher: &Bound<'py, PyAny>) -> PyResult<(Stream, Bound<'py, PyDict>)> {
        let spooled = self.run(watcher, headrig::Job::spool)?;
        let report = fields(watcher.py(), &spooled.report)?;
        Ok((spooled.into(), report))
    }

    fn write<'py>(
        &self,
        output: Vec<String>,
        made_with: Vec<String>,
        watcher: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let output = Output { made_with, ..parse(watcher.py(), &output)? };
        fields(watcher.py(), &self.run(watcher, move |job| job.write(&output))?)
    }
}

/// The fields of Python's `Report`.
fn fields<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("lines_read", report.lines_read)?;
    fields.set_item("lines_skipped", report.lines_skipped)?;
    fields.set_item("left_out", pyo3::types::IntoPyDict::into_py_dict(&report.left_out, py)?)?;
    fields.set_item("rows", report.rows)?;
    fields.set_item("zoom", report.zoom)?;
    fields.set_item("notes", report.notes())?;
    Ok(fields)
}
