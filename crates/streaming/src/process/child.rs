//! Child processes, none of which outlives its job.
//!
//! Each leads a process group of its own, so that what it has started is killed with it.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use super::sys;
use crate::lock;

/// The children that are not reaped yet.
#[derive(Default)]
pub(crate) struct Children(Mutex<BTreeSet<u32>>);

impl Children {
    pub(super) fn start(&self, command: &mut Command) -> io::Result<Child<'_>> {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let process = process.process_group(0).spawn()?;
        lock(&self.0).insert(process.id());
        Ok(Child { process, siblings: self })
    }

    /// Works from any thread, so also for a task that is waiting for its input.
    pub fn kill(&self) {
        lock(&self.0).iter().copied().for_each(sys::kill_group);
    }
}

/// Is killed when dropped.
pub(super) struct Child<'a> {
    pub process: process::Child,
    siblings: &'a Children,
}

impl Child<'_> {
    pub fn has_ended(&self) -> bool {
        sys::has_ended(self.process.id())
    }

    /// Kills whatever still runs, and says how the child itself has ended.
    pub fn reap(&mut self) -> io::Result<ExitStatus> {
        if lock(&self.siblings.0).remove(&self.process.id()) {
            sys::kill_group(self.process.id());
            // It may have left its group.
            let _ = self.process.kill();
        }
        self.process.wait()
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        let _ = self.reap();
    }
}
