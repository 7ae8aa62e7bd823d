//! What this process lends to a job: stores, threads, memory and a temporary folder.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use headrig_stores::{Settings, Stores};

use crate::{Error, Monitor, Result, Running};

#[derive(Clone, Debug)]
pub struct Host {
    pub stores: Arc<Stores>,
    pub monitor: Arc<Monitor>,
    pub threads: usize,
    pub(crate) memory: Option<usize>,
    pub temp_dir: PathBuf,
}

impl Host {
    pub fn new(running: &Running, monitor: Arc<Monitor>) -> Result<Host> {
        if let Some(folder) = running.temp_dir.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(
                Error::usage(format!("--temp-dir {} is not a folder", folder.display())).hint("create it first")
            );
        }
        let temp_dir = running.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Host {
            stores: Stores::new(Settings { temp_dir: temp_dir.clone(), unpack: headrig_scan::unpack }).into(),
            monitor,
            threads: running.threads.map_or_else(cores, |threads| usize::from(threads).max(1)),
            memory: running.memory.map(|size| size.0),
            temp_dir,
        })
    }

    /// How many bytes a job may use. Asking the system takes a tenth of a small job's time, so sampling does not wait for it.
    pub fn memory(&self) -> usize {
        static SAFE_SHARE: LazyLock<usize> = LazyLock::new(safe_share_of_memory);
        self.memory.unwrap_or_else(|| *SAFE_SHARE)
    }
}

fn safe_share_of_memory() -> usize {
    const IF_UNKNOWN: usize = 1 << 30;
    let Ok(mut system) = sysinfo::System::new() else { return IF_UNKNOWN };
    system.refresh_memory();
    let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
        let (update, nothing) = (sysinfo::ProcessesToUpdate::Some(&[pid]), sysinfo::ProcessRefreshKind::nothing());
        system.refresh_processes_specifics(update, false, nothing);
        system.process(pid)?.cgroup_limits()
    });
    let limits = own_group.into_iter().chain(system.cgroup_limits()).map(|limits| limits.total_memory);
    let total = limits.chain([system.total_memory()]).filter(|&bytes| bytes > 0).min();
    total.map_or(IF_UNKNOWN, |total| usize::try_from(total / 10 * 6).unwrap_or(usize::MAX))
}
