//! The clock, and sleeping on a descriptor.

use std::os::fd::AsFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use nix::time::ClockId;

#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

/// Sleeping does not count a machine's suspend, so the clock is read this often.
const MAX_NAP: Duration = Duration::from_millis(500);

/// The same in every process, and it goes on during a suspend, as a ttl does.
pub fn now() -> Duration {
    CLOCK.now().expect("the system has this clock").into()
}

/// Waits for input or its end. It may give up sooner than `limit`.
pub fn is_readable(fd: impl AsFd, limit: Duration) -> bool {
    let millis = limit.min(MAX_NAP).as_micros().div_ceil(1000) as u16;
    poll(&mut [PollFd::new(fd.as_fd(), PollFlags::POLLIN)], millis) == Ok(1)
}
