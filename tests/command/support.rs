//! Starting the command and watching its processes.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdout, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Pid;
use redlock::{Client, Lock, Options};
use serde_json::Value;
use testkit::{Process, eventually};

pub const BINARY: &str = env!("CARGO_BIN_EXE_redlock");
pub const MINUTE: Duration = Duration::from_secs(60);

/// Every program gets a URL, so that none falls back on the machine's own Redis.
pub fn program(name: &str, url: &str) -> Command {
    let folder = Path::new(BINARY).parent().unwrap().display();
    let mut command = Command::new(name);
    command.env("REDLOCK_URL", url).env_remove("REDLOCK_TOKEN");
    command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    // SAFETY: the closure only makes system calls, which is sound after fork.
    unsafe {
        command.pre_exec(|| {
            // Under nohup or `&` the tests inherit these as ignored.
            for ignored in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
                signal(ignored, SigHandler::SigDfl)?;
            }
            Ok(())
        })
    };
    command
}

/// `redlock` with the words of `line`.
pub fn redlock(url: &str, line: &str) -> Command {
    let mut command = program(BINARY, url);
    command.args(line.split_whitespace());
    command
}

/// `redlock run ARGUMENTS -- sh -c SCRIPT`.
pub fn run_script(url: &str, arguments: &str, script: &str) -> Command {
    let mut command = redlock(url, &format!("run {arguments} -- sh -c"));
    command.arg(script);
    command
}

pub fn bash(url: &str, script: &str) -> Command {
    let mut command = program("bash", url);
    command.args(["-e", "-o", "pipefail", "-c", script]);
    command
}

pub fn with(mut command: Command, argument: impl AsRef<OsStr>) -> Command {
    command.arg(argument);
    command
}

pub fn hold(url: &str, name: impl AsRef<[u8]>, options: &Options) -> Lock {
    Client::open(url).unwrap().acquire_with(name, MINUTE, Duration::ZERO, options).unwrap()
}

pub fn waiters(url: &str, name: &str) -> u64 {
    Client::open(url).unwrap().inspect(name).unwrap().waiters
}

#[derive(Debug)]
pub struct Ended {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

impl Ended {
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "no {text:?} in {self:#?}");
        self
    }

    pub fn json(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn finish(mut command: Command) -> Ended {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended { status: output.status, out: text(output.stdout), err: text(output.stderr) }
}

/// A program with pipes for its three streams.
pub struct Running {
    process: Process,
    out: BufReader<ChildStdout>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Process::spawn(command);
        Self { out: BufReader::new(process.child.stdout.take().unwrap()), process }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.child.id().cast_signed())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        eventually("the program prints a line", || {
            let mut pipe = [PollFd::new(self.out.get_ref().as_fd(), PollFlags::POLLIN)];
            !self.out.buffer().is_empty() || poll(&mut pipe, 100_u8) == Ok(1)
        });
        let mut line = String::new();
        self.out.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    /// The pids that the script has printed on one line.
    pub fn pids(&mut self) -> Vec<Pid> {
        self.line().split(' ').map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.process.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn end(mut self) -> Ended {
        eventually("the program ends", || !self.process.is_running());
        let (mut out, mut err) = (String::new(), String::new());
        self.out.read_to_string(&mut out).unwrap();
        self.process.child.stderr.take().unwrap().read_to_string(&mut err).unwrap();
        Ended { status: self.process.child.wait().unwrap(), out, err }
    }
}

/// The first letter of the state that ps(1) shows, if the process exists.
pub fn state(pid: Pid) -> Option<char> {
    let ps = Command::new("ps").args(["-o", "state=", "-p", &pid.to_string()]).output();
    ps.unwrap().stdout.first().map(|&letter| letter.into())
}

pub fn are_dead(pids: &[Pid]) -> bool {
    pids.iter().all(|&pid| matches!(state(pid), None | Some('Z')))
}

pub fn children(parent: Pid) -> Vec<Pid> {
    let pgrep = Command::new("pgrep").args(["-P", &parent.to_string()]).output().unwrap();
    let pids = String::from_utf8(pgrep.stdout).unwrap();
    pids.lines().map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
}
