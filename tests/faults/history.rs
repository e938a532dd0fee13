//! What the client processes report, on the machine's monotonic clock.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

/// The time since boot, which all processes share.
pub fn now() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid timespec that outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Exclusive,
    Shared,
    Limited(u32),
}

/// One successful acquire.
#[derive(Clone, Debug)]
pub struct Hold {
    pub pid: u32,
    pub names: Vec<String>,
    pub kind: Kind,
    pub fence: Option<u64>,
    /// Before the call.
    pub asked: Duration,
    /// After it returned.
    pub from: Duration,
    /// The latest moment that `remaining()` ever promised, or the start of the
    /// release if that came first. A killed holder's promise stands.
    pub until: Duration,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pid, names, kind, fence, asked, from, until } = self;
        write!(f, "pid {pid} asked for {names:?} ({kind:?}) at {asked:.6?}, ")?;
        write!(f, "and held from {from:.6?} to {until:.6?} with fence {fence:?}")
    }
}

/// One line of a client's output. Each of its threads has one hold at a time.
pub enum Report<'a> {
    Held(&'a Hold),
    ValidUntil(Duration),
    Releasing(Duration),
    Busy,
    Unavailable(&'a str),
    Lost,
    /// An answer that no fault excuses.
    Wrong(&'a str),
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held(hold) => {
                let kind = match hold.kind {
                    Kind::Exclusive => "exclusive".to_owned(),
                    Kind::Shared => "shared".to_owned(),
                    Kind::Limited(limit) => limit.to_string(),
                };
                let fence = hold.fence.map_or("-".to_owned(), |fence| fence.to_string());
                let [asked, from, until] =
                    [hold.asked, hold.from, hold.until].map(|at| at.as_nanos());
                write!(f, "held {kind} {fence} {asked} {from} {until} {}", hold.names.join(" "))
            }
            Self::ValidUntil(at) => write!(f, "valid {}", at.as_nanos()),
            Self::Releasing(at) => write!(f, "releasing {}", at.as_nanos()),
            Self::Busy => write!(f, "busy"),
            Self::Unavailable(why) => write!(f, "unavailable {}", why.escape_debug()),
            Self::Lost => write!(f, "lost"),
            Self::Wrong(what) => write!(f, "wrong {}", what.escape_debug()),
        }
    }
}

/// Everything that happened in one scenario.
#[derive(Default)]
pub struct History {
    pub holds: Vec<Hold>,
    /// When each fault began and ended.
    pub faults: Vec<(Duration, Duration, String)>,
    pub busy: usize,
    pub unavailable: usize,
    pub last_error: String,
    pub lost: usize,
    pub wrong: Vec<String>,
    /// Clients that have finished their work.
    pub idle: Vec<u32>,
    /// The latest hold of each pid and thread.
    latest: HashMap<(u32, String), usize>,
}

impl History {
    /// Takes in a client's line: `idle`, or a thread's number and a [`Report`].
    pub fn read(&mut self, pid: u32, line: &str) {
        let time = |text: &str| Duration::from_nanos(text.parse().expect("a time"));
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            ["idle"] => self.idle.push(pid),
            [thread, "held", kind, fence, asked, from, until, ref names @ ..] => {
                self.latest.insert((pid, thread.to_owned()), self.holds.len());
                self.holds.push(Hold {
                    pid,
                    names: names.iter().map(|&name| name.to_owned()).collect(),
                    kind: match kind {
                        "exclusive" => Kind::Exclusive,
                        "shared" => Kind::Shared,
                        limit => Kind::Limited(limit.parse().expect("a limit")),
                    },
                    fence: fence.parse().ok(),
                    asked: time(asked),
                    from: time(from),
                    until: time(until),
                });
            }
            [thread, change @ ("valid" | "releasing"), at] => {
                let until = &mut self.holds[self.latest[&(pid, thread.to_owned())]].until;
                *until =
                    if change == "valid" { time(at).max(*until) } else { time(at).min(*until) };
            }
            [_, "busy"] => self.busy += 1,
            [_, "unavailable", ref why @ ..] => {
                self.unavailable += 1;
                self.last_error = why.join(" ");
            }
            [_, "lost"] => self.lost += 1,
            _ => self.wrong.push(format!("pid {pid}, thread {}", line.trim_end())),
        }
    }
}
