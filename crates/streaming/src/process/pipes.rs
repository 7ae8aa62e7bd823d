//! A child's three pipes, served by one thread that blocks on none of them, so they cannot deadlock.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::time::Duration;

use super::child::Child;
use super::sys;
use crate::lines::{Ending, LineBuffer};
use crate::{Error, Feed, PIECE, Result};

/// Linux gives a user 64 MiB of pipes, and tiny ones after that. We take a quarter.
const ALL_PIPES: usize = 16 << 20;
/// The most that Linux allows without privileges.
const LARGEST_PIPE: usize = 1 << 20;
/// How soon a task that waits notices a time-out or the end of its job.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// One of the streams that a child writes.
pub(super) struct Outlet<R> {
    /// `None` after its end.
    pipe: Option<R>,
    buffer: LineBuffer<'static>,
}

impl<R: Read> Outlet<R> {
    /// Gives `take` the lines that are ready, from about `most` bytes at most. Returns how many bytes came.
    pub fn drain(&mut self, most: usize, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<usize> {
        let mut total = 0;
        while let Some(pipe) = self.pipe.as_mut().filter(|_| total < most) {
            match self.buffer.read(pipe) {
                Ok(0) => self.pipe = None,
                Ok(count) => total += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(Error::io("reading from the command", error)),
            }
            Ending::Usual.lines(self.buffer.whole()).try_for_each(&mut take)?;
        }
        Ok(total)
    }

    pub fn has_ended(&self) -> bool {
        self.pipe.is_none()
    }
}

pub(super) struct Pipes {
    stdin: Option<ChildStdin>,
    pub stdout: Outlet<ChildStdout>,
    pub stderr: Outlet<ChildStderr>,
    /// The bytes that stdin and stdout each hold.
    pub capacity: usize,
    /// The bytes that have gone either way.
    moved: usize,
    /// How long to wait for the end of a child that has closed all its pipes.
    patience: Duration,
}

impl Pipes {
    /// `tasks` run at once, each with up to two children.
    pub fn new(child: &mut Child, tasks: usize) -> io::Result<Pipes> {
        let process = &mut child.process;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(ErrorKind::BrokenPipe.into());
        };
        let wanted = Some((ALL_PIPES / 4 / tasks).min(LARGEST_PIPE)).filter(|&wanted| wanted >= PIECE);
        let capacity = sys::prepare(&stdin, wanted)?.min(sys::prepare(&stdout, wanted)?);
        sys::prepare(&stderr, None)?;
        Ok(Pipes {
            stdin: Some(stdin),
            stdout: Outlet { pipe: Some(stdout), buffer: LineBuffer::new(Ending::Usual, PIECE) },
            stderr: Outlet { pipe: Some(stderr), buffer: LineBuffer::new(Ending::Usual, 16 << 10) },
            capacity,
            moved: 0,
            patience: Duration::from_micros(50),
        })
    }

    /// Writes what the child has room for, and returns how much that was. `unsent` is the rest of the feed's piece.
    pub fn fill(&mut self, unsent: &mut &[u8]) -> Result<usize> {
        let Some(stdin) = &mut self.stdin else { return Ok(0) };
        match stdin.write(unsent) {
            Ok(count) => {
                *unsent = &unsent[count..];
                return Ok(count);
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // It has read all that it wants. Its exit status says whether that is a failure.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.stdin = None,
            Err(error) => return Err(Error::io("writing to the command", error)),
        }
        Ok(0)
    }

    /// The feed's next piece, if the child still reads. Closes stdin after the last.
    pub fn next<'f>(&mut self, feed: &'f mut impl Feed) -> Result<&'f [u8]> {
        let piece = if self.stdin.is_some() { feed.next()? } else { &[] };
        if piece.is_empty() {
            self.stdin = None;
        }
        Ok(piece)
    }

    /// Waits for more to do, after a round that has moved so many bytes, and so many on stderr.
    pub fn wait(&mut self, moved: usize, logged: usize) {
        self.moved += moved;
        if self.stdin.is_none() && self.stdout.has_ended() && self.stderr.has_ended() {
            std::thread::sleep(self.patience);
            self.patience = LONGEST_WAIT.min(self.patience * 2);
            return;
        }
        // Most commands read and write a few KiB at a time, and to be woken for each costs more than to handle it. So
        // we stay away for as long as a pipe lasts at a byte a nanosecond. A short job or a busy log is not held up.
        if self.moved > self.capacity && self.stdin.is_some() && moved < self.capacity / 2 && logged < 8 << 10 {
            std::thread::sleep(Duration::from_nanos(self.capacity as u64));
        }
        let readable = [self.stdout.pipe.as_ref().map(AsFd::as_fd), self.stderr.pipe.as_ref().map(AsFd::as_fd)];
        sys::wait(self.stdin.as_ref().map(AsFd::as_fd), readable, LONGEST_WAIT);
    }
}
