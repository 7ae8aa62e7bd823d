//! The system calls that the standard library lacks.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// What a pipe holds unless it can be enlarged.
const USUAL_PIPE: usize = 64 << 10;

/// Makes our end of a pipe return at once where it would block. Asks for `capacity`, and returns what it has.
pub(super) fn prepare(pipe: &impl AsFd, capacity: Option<usize>) -> io::Result<usize> {
    rustix::io::ioctl_fionbio(pipe, true)?;
    Ok(capacity.and_then(|capacity| enlarge(pipe.as_fd(), capacity)).unwrap_or(USUAL_PIPE))
}

#[cfg(target_os = "linux")]
fn enlarge(pipe: BorrowedFd, capacity: usize) -> Option<usize> {
    rustix::pipe::fcntl_setpipe_size(pipe, capacity).ok()
}

#[cfg(not(target_os = "linux"))]
fn enlarge(_pipe: BorrowedFd, _capacity: usize) -> Option<usize> {
    None
}

/// Returns when one of the pipes that are still open may be ready, and at the latest after `limit`.
pub(super) fn wait(writable: Option<BorrowedFd>, readable: [Option<BorrowedFd>; 2], limit: Duration) {
    let pipes = [writable, readable[0], readable[1]].into_iter().zip([PollFlags::OUT, PollFlags::IN, PollFlags::IN]);
    let mut open: Vec<_> = pipes.filter_map(|(pipe, events)| Some(PollFd::from_borrowed_fd(pipe?, events))).collect();
    // A failure is only an early return.
    let _ = poll(&mut open, limit.try_into().ok().as_ref());
}

/// Whether this child of ours has ended. It is not reaped, so its id cannot pass to another process yet.
pub(super) fn has_ended(child: u32) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Pid::from_raw(child as i32).is_none_or(|child| !matches!(waitid(WaitId::Pid(child), options), Ok(None)))
}

/// Kills a child that is not reaped yet, and all that it has started.
pub(super) fn kill_group(leader: u32) {
    let _ = Pid::from_raw(leader as i32).map(|leader| kill_process_group(leader, Signal::KILL));
}
