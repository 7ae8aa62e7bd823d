//! What a map task and a reduce task do, and how often they may try.

use std::fmt;
use std::sync::Mutex;

use headrig::internal::Host;
use headrig_stores::PendingFolder;

use crate::aggregate::{Round, aggregate};
use crate::input::{Reader, Split};
use crate::output::{Part, keep_side_files};
use crate::plan::{Plan, Step};
use crate::process::{Attempt, Children, Workspace};
use crate::settings::Settings;
use crate::shuffle::{Merge, Records, Shuffle, Sorter, Spill};
use crate::{Counters, ErrorKind, Result, Sink, lock};

/// What the tasks of one job share.
pub(crate) struct Context<'a> {
    /// The part that the ids of the job and its tasks have in common.
    pub id: String,
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub cmdenv: Vec<(&'a str, &'a str)>,
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    pub folder: &'a PendingFolder,
    pub children: Children,
    pub counters: Mutex<Counters>,
    /// How many threads each map task's codec may start, which is more than one if there are few tasks.
    pub codec_threads: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Task<'a> {
    Map(&'a Split),
    Reduce(usize),
}

impl Task<'_> {
    pub fn number(self) -> usize {
        match self {
            Task::Map(split) => split.task,
            Task::Reduce(number) => number,
        }
    }

    /// The end of its id.
    pub fn name(self) -> String {
        format!("{}_{:06}", if matches!(self, Task::Map(_)) { 'm' } else { 'r' }, self.number())
    }
}

impl fmt::Display for Task<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Task::Map(split) if split.is_first && split.is_last => {
                write!(f, "{} on {}", self.name(), split.file.name())
            }
            Task::Map(split) => write!(f, "{} on bytes {:?} of {}", self.name(), split.bytes, split.file.name()),
            Task::Reduce(_) => f.write_str(&self.name()),
        }
    }
}

impl Context<'_> {
    /// Leaves the task's records as spills or, in a job without reducers, as a part file.
    pub fn map_task<'s>(&self, split: &Split, shuffle: &'s Shuffle<'s>) -> Result<Vec<Spill<'s>>> {
        let plan = self.plan;
        self.with_attempts(Task::Map(split), plan.map.attempts, |attempt| {
            let (spills, records) = if plan.reducers == 0 {
                let mut part = Part::new(plan, self.folder, split.task)?;
                self.map(attempt, split, &mut part)?;
                (Vec::new(), part.commit()?)
            } else {
                let combine = |run: &mut Merge, out: &mut Records| {
                    self.reduce(attempt, &plan.combiner, Round::Combine, run, out)?;
                    attempt.count("Combine input records", run.records);
                    Ok(())
                };
                let is_combined = !matches!(plan.combiner, Step::Identity);
                let mut sorter = Sorter::new(plan, shuffle, is_combined.then_some(&combine));
                self.map(attempt, split, &mut sorter)?;
                sorter.finish()?
            };
            attempt.count("Map output records", records);
            Ok(spills)
        })
    }

    pub fn reduce_task(&self, number: usize, shuffle: &Shuffle, spills: &[Spill]) -> Result<()> {
        self.with_attempts(Task::Reduce(number), self.plan.reduce.attempts, |attempt| {
            let mut records = shuffle.merge(spills, number)?;
            let mut part = Part::new(self.plan, self.folder, number)?;
            self.reduce(attempt, &self.plan.reducer, Round::Reduce, &mut records, &mut part)?;
            attempt.count("Reduce input records", records.records);
            attempt.count("Reduce output records", part.commit()?);
            Ok(())
        })
    }

    fn map(&self, attempt: &Attempt, split: &Split, sink: &mut impl Sink) -> Result<()> {
        let Plan { format, mapper, map, .. } = self.plan;
        let mut reader = Reader::open(split, format, self.host, self.codec_threads)?;
        match mapper {
            Step::Run(program) => attempt.run(program, &mut reader.feed(&map.input), &map.output, sink)?,
            _ => reader.pour(sink)?,
        }
        attempt.count("Map input records", reader.records);
        Ok(())
    }

    fn reduce(
        &self,
        attempt: &Attempt,
        step: &Step,
        round: Round,
        records: &mut Merge,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let side = &self.plan.reduce;
        match step {
            Step::Run(program) => attempt.run(program, records, &side.output, sink),
            Step::Aggregate => aggregate(records, &side.input, round, sink),
            Step::Identity => {
                while let Some(record) = records.next()? {
                    sink.put(record.key(), side.input.value(record.after_key()))?;
                }
                Ok(())
            }
        }
    }

    /// Nothing of a failed attempt is kept: not its records, its files or its counters.
    fn with_attempts<T>(&self, task: Task, most: u32, work: impl Fn(&Attempt) -> Result<T>) -> Result<T> {
        let (monitor, mut number) = (&self.host.monitor, 0);
        loop {
            if self.plan.is_verbose {
                monitor.notice(&format!("task {task} starts"));
            }
            let attempt = Attempt::new(self, task, number)?;
            number += 1;
            match work(&attempt).and_then(|done| keep_side_files(&attempt.side_files(), self.folder).map(|()| done)) {
                Ok(done) => {
                    lock(&self.counters).merge(&attempt.into_counters());
                    return Ok(done);
                }
                Err(error) if error.kind() == ErrorKind::Command && number < most => {
                    monitor.notice(&format!("task {task} starts again: {}", error.cause()));
                }
                Err(error) if number > 1 => return Err(error.within(format!("task {task} failed {number} times"))),
                Err(error) => return Err(error.within(format!("task {task} failed"))),
            }
        }
    }
}
