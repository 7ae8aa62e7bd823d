//! What this process lends to a plan: stores, limits and counters. Plans themselves hold only what can be serialised.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{filter_record_batch, is_not_null};
use datafusion::prelude::SessionConfig;
use headrig_scan::Zone;
use headrig_stores::{Settings, Stores};
use headrig_views::Period;

use crate::input::Ledger;
use crate::{Error, Every, Monitor, Result, Running, lock};

const MOST_PERIODS: usize = 200_000;

/// Lasts for a whole job.
#[derive(Debug)]
pub struct Host {
    pub stores: Stores,
    pub monitor: Arc<Monitor>,
    pub threads: usize,
    pub memory: usize,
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
            stores: Stores::new(Settings { temp_dir: temp_dir.clone(), unpack: headrig_scan::unpack }),
            monitor,
            threads: running.threads.map_or_else(cores, |threads| usize::from(threads).max(1)),
            memory: running.memory.map_or_else(safe_share_of_memory, |size| size.0),
            temp_dir,
        })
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

/// Lasts for one pass over the input, so that a pass that is given up leaves no counts behind.
#[derive(Debug)]
pub(crate) struct Pass {
    pub host: Arc<Host>,
    pub ledger: Ledger,
    /// How many rows an analysis could not use, by what they lack.
    left_out: Mutex<BTreeMap<&'static str, u64>>,
    /// The starts of the periods that have any rows.
    periods: Mutex<BTreeSet<i64>>,
    /// What the user should know about how columns were read.
    pub remarks: Mutex<BTreeSet<String>>,
    /// The sources that some scan has read to the end.
    pub finished: Mutex<BTreeSet<usize>>,
    /// The zoom of a heat map, once it has been fitted.
    pub zoom: OnceLock<u8>,
}

impl Pass {
    pub fn new(host: Arc<Host>, ledger: Ledger) -> Pass {
        Pass {
            host,
            ledger,
            left_out: Mutex::default(),
            periods: Mutex::default(),
            remarks: Mutex::default(),
            finished: Mutex::default(),
            zoom: OnceLock::new(),
        }
    }

    pub fn of(config: &SessionConfig) -> Result<Arc<Pass>> {
        config.get_extension().ok_or_else(|| Error::other("this plan needs a session that headrig has built"))
    }

    /// Drops the rows that are null in `column`, and counts them as `lacking` that.
    pub fn keep_complete(&self, batch: RecordBatch, column: usize, lacking: &'static str) -> Result<RecordBatch> {
        let missing = batch.column(column).logical_null_count();
        self.leave_out(missing as u64, lacking);
        if missing == 0 { Ok(batch) } else { Ok(filter_record_batch(&batch, &is_not_null(batch.column(column))?)?) }
    }

    /// Remembers which periods have rows, for as many periods as could be drawn.
    pub fn note_periods(&self, starts: impl Iterator<Item = Option<i64>>) {
        let (mut periods, mut last) = (lock(&self.periods), None);
        if periods.len() <= MOST_PERIODS {
            periods.extend(starts.flatten().filter(|&start| last.replace(start) != Some(start)));
        }
    }

    /// Every period from the first with rows to the last, or none if there are too many to draw.
    pub fn time_axis(&self, every: Every, zone: &Zone) -> Vec<Period> {
        let periods = lock(&self.periods);
        let starts = std::iter::successors(periods.first().copied(), |&start| Some(every.next(start, zone)));
        let starts = starts.take_while(|start| Some(start) <= periods.last()).take(MOST_PERIODS + 1);
        let axis: Vec<Period> = starts.map(|start| Period { start, has_input: periods.contains(&start) }).collect();
        if axis.len() > MOST_PERIODS { Vec::new() } else { axis }
    }

    pub fn leave_out(&self, rows: u64, lacking: &'static str) {
        if rows > 0 {
            *lock(&self.left_out).entry(lacking).or_default() += rows;
        }
    }

    pub fn left_out(&self) -> Vec<(&'static str, u64)> {
        lock(&self.left_out).clone().into_iter().collect()
    }
}
