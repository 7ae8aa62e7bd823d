//! A job from its checks to its commit: all map tasks, then all reduce tasks, as many at once as there are threads.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use headrig::Monitor;
use headrig::internal::Host;
use headrig_stores::Object;

use crate::counters::FRAMEWORK;
use crate::input::{self, Split, qualify, uri};
use crate::plan::Plan;
use crate::process::Workspace;
use crate::settings::Settings;
use crate::shuffle::{Shuffle, Spill};
use crate::task::Context;
use crate::{Counters, Error, ErrorKind, Job, Result, lock, output};

/// How soon the children of a cancelled job are killed.
const WATCH: Duration = Duration::from_millis(20);

impl Job {
    /// Blocks until the job has ended, with all its children. Their stderr goes to the monitor as notices.
    ///
    /// A task that fails for good cancels the monitor, which is how the others learn of it. The process must ignore
    /// `SIGPIPE`, as Rust's and Python's do.
    pub fn run(&self, monitor: Arc<Monitor>) -> Result<Counters> {
        self.required("input")?;
        let (mut settings, cmdenv) = (Settings::of(self)?, self.pairs("cmdenv")?);
        let address = qualify(self.required("output")?, settings.get("fs.defaultFS"));
        let host = &Host::new(&self.running, monitor)?;
        let mut workspace = Workspace::new(self, &settings, host)?;
        let plan = &Plan::new(self, &settings, &mut workspace)?;

        let refused = |error: Error| error.with_kind(ErrorKind::Refused);
        let inputs = input::addresses(self, &settings);
        let files = input::list(&inputs, &settings, &host.stores).map_err(refused)?;
        let splits = input::split(&files, &plan.format, &settings, host)?;
        let folder = output::create_folder(&host.stores, &address).map_err(refused)?;

        let inputs: Vec<_> = inputs.iter().map(|address| uri(address)).collect();
        settings.set("mapreduce.input.fileinputformat.inputdir", inputs.join(","));
        settings.set("mapreduce.output.fileoutputformat.outputdir", uri(&address));
        settings.set("mapreduce.job.maps", splits.len());
        settings.set("mapreduce.job.reduces", plan.reducers);
        host.monitor.advance(|progress| {
            (progress.pass, progress.total_files) = (1, splits.iter().filter(|split| split.is_last).count() as u64);
            progress.total_bytes = files.iter().map(Object::size).sum();
        });
        let context = Context {
            id: format!("local{}_0001", std::process::id()),
            plan,
            settings: &settings,
            cmdenv,
            host,
            workspace: &workspace,
            folder: &folder,
            children: Default::default(),
            counters: Default::default(),
            codec_threads: (host.threads / splits.len().max(1)).max(1),
        };
        let counters = context.run_tasks(&splits)?;
        host.monitor.check()?;
        folder.commit()?;
        Ok(counters)
    }
}

impl Context<'_> {
    fn run_tasks(self, splits: &[Split]) -> Result<Counters> {
        let shuffle = Shuffle::new(self.host);
        // The largest start first, so that no long one is left to run alone at the end.
        let mut queue: Vec<(usize, &Split)> = splits.iter().enumerate().collect();
        queue.sort_by_key(|(_, split)| split.task);
        let whole_files = queue.iter().filter(|(_, split)| split.is_first && split.is_last);
        let prefetch = self.host.stores.prefetch(&whole_files.map(|(_, split)| split.file.clone()).collect::<Vec<_>>());
        let mut mapped = self.in_parallel(queue.len(), |task| {
            let (place, split) = queue[task];
            let spills = self.map_task(split, &shuffle)?;
            self.host.monitor.advance(|progress| progress.files += u64::from(split.is_last));
            Ok((place, spills))
        })?;
        drop(prefetch);

        mapped.sort_by_key(|(place, _)| *place);
        let spills: Vec<Spill> = mapped.into_iter().flat_map(|(_, spills)| spills).collect();
        self.in_parallel(self.plan.reducers, |number| self.reduce_task(number, &shuffle, &spills))?;

        let mut counters = lock(&self.counters).clone();
        counters.add(FRAMEWORK, "Bytes spilled to disk", shuffle.spilled() as i64);
        Ok(counters)
    }

    /// The results of tasks `0..count` in no order, or the first failure. This thread only watches.
    fn in_parallel<T: Send>(&self, count: usize, task: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let (monitor, next, (sender, outcomes)) = (&self.host.monitor, AtomicUsize::new(0), channel());
        std::thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, self.host.threads.min(count)) {
                let (next, task) = (&next, &task);
                scope.spawn(move || {
                    while let number = next.fetch_add(1, Relaxed)
                        && number < count
                        && monitor.check().is_ok()
                    {
                        let outcome = task(number);
                        let has_failed = outcome.is_err();
                        // The cause is sent first, ahead of the interruptions that follow from it.
                        if sender.send(outcome).is_err() || has_failed {
                            monitor.cancel();
                        }
                    }
                });
            }
            let mut results = Vec::new();
            loop {
                match outcomes.recv_timeout(WATCH) {
                    Ok(outcome) => results.push(outcome),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if monitor.check().is_err() {
                    self.children.kill();
                }
            }
            let results = results.into_iter().collect::<Result<_>>()?;
            monitor.check()?;
            Ok(results)
        })
    }
}
