//! The client processes of one scenario.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use testkit::Process;

use crate::history::History;
use crate::worker;

/// A history that the clients' readers and the faults all write to.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<History>>);

impl Recorder {
    pub fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

/// One client process, and the thread that records its reports.
pub struct ClientProcess {
    pub process: Process,
    reader: JoinHandle<()>,
    url: String,
    ttl: Duration,
    recorder: Recorder,
}

impl ClientProcess {
    pub fn start(url: &str, ttl: Duration, seed: u64, recorder: &Recorder) -> Self {
        let mut command = Command::new(std::env::current_exe().expect("our own path"));
        command.args([worker::FLAG, url, &seed.to_string(), &ttl.as_millis().to_string()]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Process::spawn(command);
        let output = BufReader::new(process.child.stdout.take().expect("a pipe"));
        let (pid, sink) = (process.child.id(), recorder.clone());
        let reader = thread::spawn(move || {
            for line in output.lines() {
                sink.history().read(pid, &line.expect("a line of text"));
            }
        });
        Self { process, reader, url: url.to_owned(), ttl, recorder: recorder.clone() }
    }

    pub fn pid(&self) -> u32 {
        self.process.child.id()
    }

    /// Kills it with whatever it holds, and starts another in its place.
    pub fn replace(&mut self, seed: u64) {
        let next = Self::start(&self.url, self.ttl, seed, &self.recorder);
        std::mem::replace(self, next).kill();
    }

    /// Asks it to release what it holds and take no more.
    pub fn stop_work(&mut self) {
        self.process.child.stdin.as_ref().expect("a pipe").write_all(b"\n").expect("a live client");
    }

    /// Returns once all that it reported is in the history.
    pub fn kill(mut self) {
        assert!(self.process.is_running(), "client {} ended by itself", self.pid());
        self.process.kill();
        self.reader.join().expect("well-formed reports");
    }
}
