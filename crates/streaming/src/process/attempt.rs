//! One attempt at a task: its folder and environment, the commands that it runs, and what those report.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Instant;

use headrig_scan::excerpt;

use super::child::Child;
use super::pipes::Pipes;
use super::program::Program;
use super::workspace::Room;
use crate::counters::FRAMEWORK;
use crate::input::uri;
use crate::lines::Framing;
use crate::task::{Context, Task};
use crate::{Counters, Error, ErrorKind, Feed, Result, Sink};

/// How much of a failed command's stderr is shown with the error.
const TAIL_LINES: usize = 20;
const LINE_LENGTH: usize = 2000;

pub(crate) struct Attempt<'a> {
    context: &'a Context<'a>,
    task: Task<'a>,
    room: Room,
    variables: Vec<(&'static str, String)>,
    // A combiner runs, and reports, in the midst of its mapper's run.
    counters: RefCell<Counters>,
    status: RefCell<String>,
}

impl<'a> Attempt<'a> {
    /// `number` counts from 0.
    pub fn new(context: &'a Context<'a>, task: Task<'a>, number: u32) -> Result<Attempt<'a>> {
        let id = format!("{}_{}", context.id, task.name());
        let room = context.workspace.room()?;
        let mut pairs = vec![
            ("mapreduce_job_id", "mapred_job_id", format!("job_{}", context.id)),
            ("mapreduce_task_id", "mapred_tip_id", format!("task_{id}")),
            ("mapreduce_task_attempt_id", "mapred_task_id", format!("attempt_{id}_{number}")),
            ("mapreduce_task_partition", "mapred_task_partition", task.number().to_string()),
            ("mapreduce_task_ismap", "mapred_task_is_map", matches!(task, Task::Map(_)).to_string()),
            ("mapreduce_task_output_dir", "mapred_work_output_dir", uri(&room.output().to_string_lossy())),
        ];
        if let Task::Map(split) = task {
            pairs.extend([
                ("mapreduce_map_input_file", "map_input_file", uri(split.file.name())),
                ("mapreduce_map_input_start", "map_input_start", split.bytes.start.to_string()),
                ("mapreduce_map_input_length", "map_input_length", split.length().to_string()),
            ]);
        }
        let variables = pairs.into_iter().flat_map(|(new, old, value)| [(new, value.clone()), (old, value)]).collect();
        Ok(Attempt { context, task, room, variables, counters: RefCell::default(), status: RefCell::default() })
    }

    /// Where its commands may leave further output files.
    pub fn side_files(&self) -> PathBuf {
        self.room.output()
    }

    pub fn count(&self, name: &str, records: u64) {
        self.counters.borrow_mut().add(FRAMEWORK, name, records as i64);
    }

    pub fn into_counters(self) -> Counters {
        self.counters.into_inner()
    }

    /// Feeds `program`, and gives `sink` the records that it prints.
    pub fn run(&self, program: &Program, feed: &mut impl Feed, framing: &Framing, sink: &mut impl Sink) -> Result<()> {
        let Context { plan, host, children, .. } = self.context;
        let mut command = program.command(&self.room.work());
        command.envs(self.context.settings.variables()).envs(self.variables.iter().cloned());
        command.env("TMPDIR", self.room.temporary()).env("PWD", self.room.work()).envs(self.context.cmdenv.clone());
        host.monitor.check()?;
        let mut child = children.start(&mut command).map_err(|error| program.cannot_start(error))?;

        let mut tail = VecDeque::new();
        let take = |line: &[u8]| {
            let (key, value) = framing.split(line);
            sink.put(key, value)
        };
        let status = self.serve(&mut child, feed, take, |line| self.hear(line, &mut tail))?;
        // It may have been killed for that.
        host.monitor.check()?;
        let (cause, hint) = match status.map(|status| (status.code(), status.signal())) {
            Some((Some(0), _)) => return Ok(()),
            Some(_) if plan.tolerates_exit => return Ok(()),
            Some((Some(code), _)) => (
                format!("exited with status {code}"),
                "a task sees the files named in -files or in its command; \
                 if the status is no failure, pass -D stream.non.zero.exit.is.failure=false",
            ),
            Some((None, signal)) => (
                format!("was killed by signal {}", signal.unwrap_or_default()),
                "if memory ran out, run fewer tasks at once with --threads, or lower --memory",
            ),
            None => (
                format!("did not read, write or report for {:?}", plan.timeout.unwrap_or_default()),
                "let it print reporter:status:TEXT on stderr, or raise -D mapreduce.task.timeout=MILLISECONDS",
            ),
        };
        let status = Some(self.status.take()).filter(|text| !text.is_empty()).map(|text| format!("status: {text}"));
        let notes = status.into_iter().chain(tail.into_iter().map(|line| format!("| {line}")));
        Err(Error::new(ErrorKind::Command, format!("{program} {cause}")).notes(notes).hint(hint))
    }

    /// Runs until the child has ended and all its output is in. `None` is a time-out.
    fn serve(
        &self,
        child: &mut Child,
        feed: &mut impl Feed,
        mut take: impl FnMut(&[u8]) -> Result<()>,
        mut hear: impl FnMut(&[u8]),
    ) -> Result<Option<ExitStatus>> {
        let Context { plan, host, .. } = self.context;
        let mut pipes = Pipes::new(child, host.threads).map_err(|error| Error::io("making pipes", error))?;
        let mut hear = |line: &[u8]| {
            hear(line);
            Ok(())
        };
        let (mut unsent, mut last_sign) = (&[][..], Instant::now());
        let is_in_time = loop {
            host.monitor.check()?;
            let mut moved = 0;
            while moved < pipes.capacity {
                if unsent.is_empty() {
                    unsent = pipes.next(feed)?;
                }
                match pipes.fill(&mut unsent)? {
                    0 => break,
                    count => moved += count,
                }
            }
            moved += pipes.stdout.drain(pipes.capacity, &mut take)?;
            let logged = pipes.stderr.drain(pipes.capacity, &mut hear)?;
            if pipes.stdout.has_ended() && child.has_ended() {
                break true;
            } else if moved + logged > 0 {
                last_sign = Instant::now();
            } else if plan.timeout.is_some_and(|timeout| last_sign.elapsed() > timeout) {
                break false;
            }
            pipes.wait(moved, logged);
        };
        let status = child.reap().map_err(|error| Error::io("waiting for the command", error))?;
        pipes.stderr.drain(pipes.capacity, &mut hear)?;
        Ok(is_in_time.then_some(status))
    }

    /// Takes one line of stderr.
    fn hear(&self, line: &[u8], tail: &mut VecDeque<String>) {
        let Context { plan, host, .. } = self.context;
        let log = |text: &str| host.monitor.notice(&format!("{}: {text}", self.task.name()));
        let Some(report) = line.strip_prefix(plan.reporter_prefix.as_bytes()).map(String::from_utf8_lossy) else {
            let line = String::from_utf8_lossy(line);
            log(&line);
            if tail.len() == TAIL_LINES {
                tail.pop_front();
            }
            return tail.push_back(excerpt(&line, LINE_LENGTH));
        };
        if let Some(status) = report.strip_prefix("status:") {
            status.trim().clone_into(&mut self.status.borrow_mut());
            if plan.is_verbose {
                log(&report);
            }
        } else if let Some((group, name, amount)) = report.strip_prefix("counter:").and_then(counter) {
            self.counters.borrow_mut().add(group, name, amount);
        } else {
            log(&format!("passed over `{report}`, which is neither counter:GROUP,NAME,AMOUNT nor status:TEXT"));
        }
    }
}

fn counter(text: &str) -> Option<(&str, &str, i64)> {
    let (group, rest) = text.trim().split_once(',')?;
    let (name, amount) = rest.split_once(',')?;
    Some((group, name, amount.parse().ok()?))
}
