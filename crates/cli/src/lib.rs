//! The `headrig` command: turns arguments into a [`Job`], and its outcome into messages and an exit status.

mod args;
mod progress;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{CommandFactory, FromArgMatches};
use headrig::{ErrorKind, Job, Monitor, Prepared, Terminal};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::args::{Cli, Shared};
use crate::progress::{Display, say};

/// Batches are allocated on one thread and freed on another, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command, whose name is the first argument, and returns its exit status. Takes over the process's signals.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let (start, mut command) = (Instant::now(), Cli::command());
    let matches = command.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    let (verb, shared) = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command.split();
    let Shared { inputs, mut output, reading, running, stats } = shared;
    output.terminal = terminal();
    output.made_with = args::answer_options(&command, &matches);
    // Each spill file is open for as long as it exists. Without more descriptors, a large job fails with a clear error.
    let _ = rlimit::increase_nofile_limit(1 << 16);

    let (display, monitor) = Display::start();
    cancel_on_signal(monitor.clone());
    let prepared = Job { reading, running, monitor: monitor.clone(), ..Job::new(verb, inputs) }.prepare(&output);
    drop(display);
    match prepared.and_then(Prepared::commit) {
        Ok(report) => {
            report.notes().iter().for_each(|note| say(format_args!("note: {note}")));
            if stats {
                progress::print_stats(&monitor, &report, start.elapsed());
            }
            0
        }
        Err(error) if error.kind() == ErrorKind::ClosedPipe => 0,
        Err(error) if error.kind() == ErrorKind::Interrupted => 130,
        Err(error) => {
            say(format_args!("error: {error}"));
            if matches!(error.kind(), ErrorKind::Usage | ErrorKind::UnknownColumn) { 2 } else { 1 }
        }
    }
}

fn terminal() -> Option<Terminal> {
    let stdout = console::Term::stdout();
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    stdout.is_term().then(|| Terminal { width: Some(stdout.size().1.into()), color: !is_plain })
}

/// The job gets a moment to remove what it has begun to write. After that the signal has its usual effect.
fn cancel_on_signal(monitor: Arc<Monitor>) {
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            monitor.cancel();
            std::thread::sleep(Duration::from_secs(1));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}
