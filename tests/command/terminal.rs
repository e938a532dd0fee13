//! `run` under an interactive shell on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::unistd::{Pid, setsid};
use redlock::Options;
use testkit::{PATIENCE, Process, Server, eventually};

use crate::support::*;

const PROMPT: &str = "prompt>";
const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
/// Its output differs from its own text, which the terminal echoes.
const READER: &str = r#"sh -c 'echo "pid"=$$.; read x; echo "got"=$x'"#;

struct Shell {
    keyboard: File,
    unread: Arc<Mutex<String>>,
    _process: Process,
}

impl Shell {
    fn start(server: &Server) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        // Clones are closed on exec, so that no other test's child keeps them.
        let keyboard = File::from(pty.master.try_clone().unwrap());
        let end = || pty.slave.try_clone().unwrap();
        let mut bash = program("bash", &server.url());
        bash.args(["--norc", "--noediting", "-i"]).env("PS1", PROMPT).env("HISTFILE", "");
        bash.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: the closure only makes system calls, which is sound after fork.
        unsafe {
            bash.pre_exec(|| {
                setsid()?;
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let unread = Arc::<Mutex<String>>::default();
        let (mut screen, shown) = (keyboard.try_clone().unwrap(), unread.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                *shown.lock().unwrap() += &String::from_utf8_lossy(&bytes[..count]);
            }
        });
        let shell = Self { keyboard, unread, _process: Process::spawn(bash) };
        shell.see(PROMPT);
        shell
    }

    fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    fn enter(&self, line: &str) {
        self.press(&format!("{line}\n"));
    }

    /// Waits for `text`, and returns what came before it.
    #[track_caller]
    fn see(&self, text: &str) -> String {
        let start = Instant::now();
        loop {
            let mut unread = self.unread.lock().unwrap();
            if let Some((before, after)) = unread.clone().split_once(text) {
                *unread = after.to_owned();
                return before.to_owned();
            }
            assert!(start.elapsed() < PATIENCE, "no {text:?} in {unread:?}");
            drop(unread);
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    #[track_caller]
    fn pid(&self) -> Pid {
        self.see("pid=");
        Pid::from_raw(self.see(".").parse().unwrap())
    }

    #[track_caller]
    fn status(&self) -> String {
        self.see(PROMPT);
        self.enter(r#"echo "status"=$?."#);
        self.see("status=");
        let status = self.see(".");
        self.see(PROMPT);
        status
    }
}

/// At the prompt, in a pipeline, in a script, and inside another `run`.
fn settings(command: &str) -> [String; 4] {
    [
        format!("redlock run job -- {command}"),
        format!("redlock run job -- {command} | cat"),
        format!("(redlock run job -- {command}; exit $?)"),
        format!("redlock run outer -- redlock run job -- {command} | cat"),
    ]
}

#[test]
fn the_command_reads_the_terminal() {
    let server = Server::start();
    let shell = Shell::start(&server);
    for line in settings(READER) {
        shell.enter(&line);
        shell.pid();
        shell.enter("hello");
        shell.see("got=hello");
        assert_eq!(shell.status(), "0", "{line}");
    }
}

#[test]
fn a_script_has_the_terminal_again_afterwards() {
    let server = Server::start();
    let shell = Shell::start(&server);
    for command in ["true", "no-such-program"] {
        shell.enter(&format!("(redlock run job -- {command}; {READER})"));
        shell.pid();
        shell.enter("hello");
        shell.see("got=hello");
        assert_eq!(shell.status(), "0");
    }
}

#[test]
fn ctrl_c_ends_the_command_and_the_loop_around_it() {
    let server = Server::start();
    let shell = Shell::start(&server);
    for line in settings(READER) {
        shell.enter(&format!("(while :; do {line}; done)"));
        shell.pid();
        shell.press(CTRL_C);
        assert_eq!(shell.status(), "130", "{line}");
        eventually("the locks are released", || server.keys().is_empty());
    }
}

#[test]
fn ctrl_z_suspends_the_command_and_fg_continues_it() {
    let server = Server::start();
    let shell = Shell::start(&server);
    for line in settings(READER) {
        shell.enter(&line);
        let command = shell.pid();
        eventually("the command reads", || state(command) == Some('S'));
        shell.press(CTRL_Z);
        shell.see("Stopped");
        shell.see(PROMPT);
        assert_eq!(state(command), Some('T'), "{line}");
        shell.enter("fg");
        shell.enter("hello");
        shell.see("got=hello");
        assert_eq!(shell.status(), "0", "{line}");
    }
}

#[test]
fn a_command_that_is_suspended_past_its_lease_never_continues() {
    let server = Server::start();
    let shell = Shell::start(&server);
    shell.enter(&format!("redlock run --ttl 2s job -- {READER}"));
    let command = shell.pid();
    shell.press(CTRL_Z);
    shell.see("resume within");
    shell.see(PROMPT);
    eventually("the lock expires", || !server.exists("job"));
    assert!(are_dead(&[command]));
    shell.enter("fg");
    assert_eq!(shell.status(), "76");
}

#[test]
fn a_background_job_stops_for_the_terminal_and_can_be_resumed_or_killed() {
    let server = Server::start();
    let shell = Shell::start(&server);
    let start = || {
        shell.enter(&format!("set -b; redlock run job -- {READER} &"));
        shell.see("Stopped");
    };
    start();
    shell.enter("fg");
    shell.enter("hello");
    shell.see("got=hello");
    assert_eq!(shell.status(), "0");
    start();
    shell.enter("kill %%");
    shell.see("Exit 143");
    assert!(!server.exists("job"));
}

#[test]
fn a_pager_gets_the_terminal_back_from_the_command() {
    let server = Server::start();
    let shell = Shell::start(&server);
    let job = "redlock run job -- sh -c 'read x; echo $x; exec sleep 60'";
    shell.enter(&format!("{job} | (read first; {READER} </dev/tty)"));
    shell.enter("first");
    shell.pid();
    shell.enter("second");
    shell.see("got=second");
    shell.press(CTRL_C);
    eventually("the lock is released", || !server.exists("job"));
}

#[test]
fn a_command_that_can_never_get_the_terminal_does_not_keep_the_lock() {
    let server = Server::start();
    let shell = Shell::start(&server);
    let held = hold(&server.url(), "job", &Options::new());
    shell.enter("(redlock run --wait 1m job -- sh -c 'read x </dev/tty' &)");
    shell.see(PROMPT);
    held.release().unwrap();
    shell.see("no shell can give it");
    eventually("the lock is released", || !server.exists("job"));
}

#[test]
fn a_killed_command_does_not_leave_the_terminal_changed() {
    let server = Server::start();
    let shell = Shell::start(&server);
    shell.enter(
        "a=$(stty -g); redlock run job -- sh -c 'stty -echo; kill -9 $$'; [ $a = $(stty -g) ]",
    );
    assert_eq!(shell.status(), "0");
}

#[test]
fn a_terminal_shows_whom_it_is_waiting_for() {
    let server = Server::start();
    let _held = hold(&server.url(), "b", &Options::new());
    let shell = Shell::start(&server);
    shell.enter("redlock run --wait 1h a b -- true");
    shell.see(&format!("waiting: b is held by {}@", std::process::id()));
    shell.press(CTRL_C);
    assert_eq!(shell.status(), "130");
    assert_eq!(server.keys(), ["b"]);
}
