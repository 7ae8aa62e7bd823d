//! The system calls that the standard library lacks.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

/// What a pipe holds unless it can be enlarged.
const USUAL_PIPE: usize = 64 << 10;

/// Makes our end of a pipe return at once where it would block. Asks for `capacity`, and returns what it has.
pub(super) fn prepare(pipe: &impl AsFd, capacity: Option<usize>) -> io::Result<usize> {
    let descriptor = pipe.as_fd().as_raw_fd();
    // SAFETY: the descriptor is open while `pipe` is borrowed, and the command takes a plain number.
    if unsafe { libc::fcntl(descriptor, libc::F_SETFL, libc::O_NONBLOCK) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(capacity.and_then(|capacity| enlarge(pipe.as_fd(), capacity)).unwrap_or(USUAL_PIPE))
}

#[cfg(target_os = "linux")]
fn enlarge(pipe: BorrowedFd, capacity: usize) -> Option<usize> {
    // SAFETY: the descriptor is borrowed, and the command takes a plain number.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, capacity as libc::c_int) }.try_into().ok()
}

#[cfg(not(target_os = "linux"))]
fn enlarge(_pipe: BorrowedFd, _capacity: usize) -> Option<usize> {
    None
}

/// Returns when one of the pipes that are still open may be ready, and at the latest after `limit`.
pub(super) fn wait(writable: Option<BorrowedFd>, readable: [Option<BorrowedFd>; 2], limit: Duration) {
    let watch = |pipe: Option<BorrowedFd>, events| libc::pollfd {
        fd: pipe.map_or(-1, |pipe| pipe.as_raw_fd()),
        events,
        revents: 0,
    };
    let mut pipes =
        [watch(writable, libc::POLLOUT), watch(readable[0], libc::POLLIN), watch(readable[1], libc::POLLIN)];
    // SAFETY: the pointer and the count are those of one array. A failure is only an early return.
    unsafe { libc::poll(pipes.as_mut_ptr(), pipes.len() as libc::nfds_t, limit.as_millis() as libc::c_int) };
}

/// Whether this child of ours has ended. It is not reaped, so its id cannot pass to another process yet.
pub(super) fn has_ended(child: u32) -> bool {
    // SAFETY: zeros are a valid `siginfo_t`, and `waitid` writes only to that. It leaves the signal zero if the child
    // still runs.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, child, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT) < 0
            || info.si_signo != 0
    }
}

/// Kills a child that is not reaped yet, and all that it has started.
pub(super) fn kill_group(leader: u32) {
    // SAFETY: no memory is involved.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}
