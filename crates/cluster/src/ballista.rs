//! How Ballista is set up, alike on the client, the scheduler and the workers.

use std::sync::Arc;

use ballista_core::config::{self, BallistaConfig};
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::{ComposedPhysicalExtensionCodec, PhysicalExtensionCodec};

use crate::net::LARGEST_MESSAGE;

/// What every task learns of its run. It travels as the job's name, which is one of the session's options.
pub(crate) struct Ticket {
    /// The number of the run on the scheduler's board.
    pub run: u64,
    pub terms: String,
}

impl Ticket {
    pub fn put_in(&self, config: SessionConfig) -> SessionConfig {
        config.with_ballista_job_name(&format!("{} {}", self.run, self.terms))
    }

    pub fn of(config: &SessionConfig) -> Option<Ticket> {
        let name = config.options().extensions.get::<BallistaConfig>()?.settings().get(config::BALLISTA_JOB_NAME)?;
        let (run, terms) = name.split_once(' ')?;
        Some(Ticket { run: run.parse().ok()?, terms: terms.to_owned() })
    }
}

pub(crate) fn config() -> SessionConfig {
    SessionConfig::new()
        .with_option_extension(BallistaConfig::default())
        // The adaptive planner cannot make a finished stage's rows again when a worker is lost.
        .set_bool(config::BALLISTA_ADAPTIVE_PLANNER_ENABLED, false)
        .set_bool(config::BALLISTA_SHUFFLE_COLLECT_DISTINCT_COUNTS, false)
        // A task is then the same work on every attempt, and its counts can be entered once.
        .set_usize(config::BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
        .set_usize(config::BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, LARGEST_MESSAGE)
        // The scheduler hears of a dead worker at once, so there is little to wait for.
        .set_usize(config::BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, 200)
        .set_bool(config::BALLISTA_CLIENT_USE_TLS, true)
}

/// The options for a shuffle whose every row holds thousands of packed ones.
pub(crate) const PACKED: [(&str, &str); 2] =
    [(config::BALLISTA_SHUFFLE_COMPRESSION_CODEC, "none"), (config::BALLISTA_SHUFFLE_SORT_BASED_BATCH_SIZE, "32")];

pub(crate) fn codec() -> Arc<dyn PhysicalExtensionCodec> {
    // Functions go by name alone only if the first codec is the one that accepts them, as ours does.
    let codecs: Vec<Arc<dyn PhysicalExtensionCodec>> =
        vec![Arc::new(headrig::internal::Codec), Arc::new(BallistaPhysicalExtensionCodec::default())];
    Arc::new(ComposedPhysicalExtensionCodec::new(codecs))
}
