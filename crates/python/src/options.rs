//! Options that are written as on the command line, and parsed by the same code.

use clap::{Args, Command, FromArgMatches};
use headrig::{Reading, Running};
use headrig_cluster::ClusterOptions;
use pyo3::prelude::*;

use crate::watch::raise;

#[derive(Args, Default)]
pub(crate) struct Shared {
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub running: Running,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

impl Shared {
    /// Most calls have none of these options, and so need no parser for them.
    pub fn parse(py: Python<'_>, options: &[String]) -> PyResult<Shared> {
        if options.is_empty() { Ok(Shared::default()) } else { parse(py, options) }
    }
}

pub(crate) fn parse<T: Args + FromArgMatches>(py: Python<'_>, options: &[String]) -> PyResult<T> {
    let command = T::augment_args(Command::new("headrig").no_binary_name(true).disable_help_flag(true));
    command.try_get_matches_from(options).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        // What follows the first paragraph is the usage of a command line.
        let message = error.to_string();
        let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        raise(py, "Usage", cause.trim_end(), None, None)
    })
}
