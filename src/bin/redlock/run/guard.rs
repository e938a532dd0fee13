//! A second process, which kills the command's group when `redlock` cannot:
//! because it was killed, or is stopped while its lease runs out.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal, killpg, raise};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, close, fork, setsid};

use crate::signals::without_sigpipe;
use crate::system::{is_readable, now};

/// A process group, or 0 for none, and the moment of its end in microseconds.
type Order = [[u8; 8]; 2];

/// Dropping it kills the group, unless it was [dismissed](Self::dismiss).
pub struct Guard {
    pid: Pid,
    orders: Option<PipeWriter>,
}

impl Guard {
    /// # Safety
    /// The process must have only one thread.
    pub unsafe fn start() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        // SAFETY: with one thread, the child may do whatever the parent could.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => Ok(Self { pid: child, orders: Some(writer) }),
            ForkResult::Child => {
                drop(writer);
                // Out of reach of what is sent to the job, and no reason for its pipes to stay open.
                let _ = (SigSet::all().thread_block(), setsid(), close(0), close(1), close(2));
                if let Some(group) = watch(reader) {
                    let _ = killpg(group, Signal::SIGKILL);
                }
                // SAFETY: _exit has no preconditions.
                unsafe { libc::_exit(0) }
            }
        }
    }

    /// Replaces the last order.
    pub fn kill_at(&self, group: Pid, moment: Duration) {
        self.orders.iter().for_each(|orders| send(orders, group, moment));
    }

    /// The first order, for a new group's leader to give between fork and exec.
    /// `redlock` itself may be stopped or killed before it learns of the group.
    pub fn first_order(&self, moment: Duration) -> io::Result<impl Fn() + Send + Sync + use<>> {
        let orders = self.orders.as_ref().map(PipeWriter::try_clone).transpose()?;
        Ok(move || {
            without_sigpipe(|| orders.iter().for_each(|orders| send(orders, Pid::this(), moment)));
            if now() >= moment {
                let _ = raise(Signal::SIGKILL);
            }
        })
    }

    /// Once a group is empty, its number may come to mean another.
    pub fn dismiss(&self) {
        self.kill_at(Pid::from_raw(0), Duration::ZERO);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.orders = None;
        // A container may have no init process to reap it.
        let _ = waitpid(self.pid, None);
    }
}

fn send(mut orders: &PipeWriter, group: Pid, moment: Duration) {
    let order: Order = [group.as_raw().into(), moment.as_micros() as i64].map(i64::to_ne_bytes);
    // If someone has killed the guard, `redlock` still keeps its own deadlines.
    let _ = orders.write_all(order.as_flattened());
}

/// Returns when the moment has come or `redlock` is gone, with the group to kill.
fn watch(mut orders: PipeReader) -> Option<Pid> {
    let (mut group, mut moment) = (None, Duration::MAX);
    loop {
        if is_readable(&orders, moment.saturating_sub(now())) {
            let mut order = Order::default();
            if orders.read_exact(order.as_flattened_mut()).is_err() {
                return group;
            }
            (group, moment) = match order.map(i64::from_ne_bytes) {
                [0, _] => return None,
                [group, at] => {
                    (Some(Pid::from_raw(group as i32)), Duration::from_micros(at as u64))
                }
            };
        } else if now() >= moment {
            return group;
        }
    }
}
