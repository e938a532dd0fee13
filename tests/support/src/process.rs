//! Child processes that do not outlive the test.

use std::io;
use std::process::{Child, Command};
use std::sync::{LazyLock, mpsc};

type Order = (Command, mpsc::Sender<io::Result<Child>>);

/// Linux sends the parent-death signal when the spawning *thread* ends, so one
/// thread that never ends spawns every child.
static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
    let (sender, orders) = mpsc::channel::<Order>();
    std::thread::spawn(move || {
        for (mut command, reply) in orders {
            #[cfg(target_os = "linux")]
            die_with_parent(&mut command);
            let _ = reply.send(command.spawn());
        }
    });
    sender
});

#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    let parent = std::process::id();
    // SAFETY: the closure only makes system calls, which is sound after fork.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            if libc::getppid().cast_unsigned() != parent {
                libc::_exit(1);
            }
            Ok(())
        });
    }
}

/// A child that is killed when dropped and, on Linux, when the test process dies.
#[derive(Debug)]
pub struct Process {
    /// The child itself, for its pipes and its exit status.
    pub child: Child,
}

impl Process {
    /// Starts `command`.
    pub fn spawn(command: Command) -> Self {
        let program = command.get_program().to_owned();
        let (reply, spawned) = mpsc::channel();
        SPAWNER.send((command, reply)).expect("the spawner runs");
        match spawned.recv().expect("the spawner answers") {
            Ok(child) => Self { child },
            Err(error) => panic!("cannot start {}: {error}", program.display()),
        }
    }

    /// Whether it has not ended yet.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Stops it with SIGSTOP, and returns once it has stopped.
    pub fn freeze(&mut self) {
        if self.signal(libc::SIGSTOP) {
            // SAFETY: all zeroes is a valid siginfo_t, and it outlives the call.
            // WNOWAIT leaves an exit for `Child` to collect.
            unsafe {
                let mut info = std::mem::zeroed();
                let states = libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT;
                libc::waitid(libc::P_PID, self.child.id(), &mut info, states);
            }
        }
    }

    /// Lets a frozen process go on.
    pub fn thaw(&mut self) {
        self.signal(libc::SIGCONT);
    }

    /// Sends `signal`, unless the process has ended. Says whether it did.
    pub fn signal(&mut self, signal: libc::c_int) -> bool {
        // SAFETY: kill takes no pointers. The child is not reaped, so the pid is still its own.
        self.is_running() && unsafe { libc::kill(self.child.id().cast_signed(), signal) } == 0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
