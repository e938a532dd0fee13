//! The clock, and threads that leave the host's signals alone.

use std::mem::MaybeUninit;
use std::time::Duration;
use std::{io, ptr, thread};

use crate::error::{Error, ErrorKind};
use crate::host::Moment;

#[cfg(target_os = "linux")]
const CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// Unlike `Instant`, this goes on while the machine is suspended, as a ttl does.
pub fn now() -> Moment {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is to a timespec, for which zeroes are a valid value.
    let time = unsafe {
        libc::clock_gettime(CLOCK, time.as_mut_ptr());
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A thread that `start` spawns is born with every signal blocked.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    struct Restore(MaybeUninit<libc::sigset_t>);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set holds the mask that this thread had before.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, self.0.as_ptr(), ptr::null_mut()) };
        }
    }
    let (mut all, mut before) = (MaybeUninit::zeroed(), Restore(MaybeUninit::zeroed()));
    // SAFETY: both pointers are to signal sets, and `all` is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.0.as_mut_ptr());
    }
    start()
}

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    without_signals(|| thread::Builder::new().name(name.into()).spawn(work)).map(drop)
}

pub fn denied(error: io::Error) -> Error {
    Error::new(ErrorKind::Internal, format!("the system denied a thread or a descriptor: {error}"))
}
