//! The command line. Its doc comments are the help.

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::Duration;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::Shell;

use crate::exit::{self, Failure};
use crate::help;

/// Distributed locks on Redis, for scripts and operators.
#[derive(Parser)]
#[command(name = "redlock", version, after_help = help::MAIN)]
pub struct Cli {
    /// The Redis deployment
    #[arg(long, global = true, env = "REDLOCK_URL", hide_env_values = true)]
    #[arg(default_value = "redis://127.0.0.1:6379", value_hint = ValueHint::Url)]
    #[arg(display_order = 100)]
    pub url: String,
    #[command(subcommand)]
    pub action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// Run a command while holding a lock
    #[command(after_help = help::RUN)]
    Run(Run),
    /// Take a lock for several steps of a pipeline, and print its token
    #[command(after_help = help::ACQUIRE)]
    Acquire(Acquire),
    /// Set the time left on a lock that acquire took
    #[command(after_help = help::EXTEND)]
    Extend(Extend),
    /// Release a lock that acquire took
    #[command(after_help = help::RELEASE)]
    Release(Held),
    /// Show who holds a lock, since when, and who waits
    #[command(after_help = help::STATUS)]
    Status(Status),
    /// List the locks that are held
    #[command(after_help = help::LIST)]
    List(List),
    /// Free a stuck lock and wake the next waiter
    #[command(after_help = help::UNLOCK)]
    Unlock(Unlock),
    /// Check a deployment for what breaks locks
    #[command(after_help = help::DOCTOR)]
    Doctor(Doctor),
    /// Print a completion script
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

// How `run` and `acquire` take their locks.
#[derive(Args)]
pub struct Take {
    /// How long the lock lasts unless it is renewed, as run does while its command runs [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true)]
    pub ttl: Option<Duration>,
    /// How long to wait for a busy lock or for Redis, or "forever"; 0 tries once
    #[arg(short, long, value_name = "DURATION", default_value = "0")]
    #[arg(value_parser = wait, allow_hyphen_values = true)]
    pub wait: Duration,
    /// Share the lock with other --shared holders
    #[arg(short, long)]
    pub shared: bool,
    /// Share the lock as a semaphore of N permits
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub limit: Option<u32>,
    /// Take N of the semaphore's permits, all or none
    #[arg(long, value_name = "N", allow_negative_numbers = true, requires = "limit")]
    pub permits: Option<u32>,
    /// Let the limit differ from the present holders'; the lowest limit then applies
    #[arg(long, requires = "limit")]
    pub flexible_limit: bool,
    /// Show this text, of up to 256 bytes, in status and list
    #[arg(long, value_name = "TEXT")]
    pub label: Option<OsString>,
    /// Get a number that rises with each holder; run puts it in REDLOCK_FENCE
    #[arg(long)]
    pub fence: bool,
    /// Keep the lock this long from its start, even after a release or a crash
    #[arg(long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true)]
    pub at_least: Option<Duration>,
    /// Exit with this code if the lock is busy
    #[arg(short = 'E', long, value_name = "CODE", default_value_t = exit::BUSY)]
    #[arg(allow_negative_numbers = true)]
    pub conflict_exit_code: u8,
    /// Say nothing about a busy lock
    #[arg(short, long)]
    pub quiet: bool,
    /// Say whom the wait is for and its place in the queue, even with no terminal
    #[arg(short, long, conflicts_with = "quiet")]
    pub verbose: bool,
}

impl Take {
    /// The parser has no default, so that `acquire` can tell that none was given.
    pub fn ttl(&self) -> Duration {
        self.ttl.unwrap_or(Duration::from_secs(30))
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub take: Take,
    /// The locks to take; those that sort first are held while later ones are awaited
    #[arg(value_name = "NAME", required = true)]
    pub names: Vec<OsString>,
    /// The command and its arguments, which no shell reads
    #[arg(last = true, required = true, value_hint = ValueHint::CommandName)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Acquire {
    #[command(flatten)]
    pub take: Take,
    /// Print a JSON object with the token and a fence
    #[arg(long)]
    pub json: bool,
    /// The lock's name
    pub name: OsString,
}

// A lock, and the proof that the caller has it.
#[derive(Args)]
pub struct Held {
    /// What acquire printed
    #[arg(long, env = "REDLOCK_TOKEN", hide_env_values = true)]
    pub token: Option<OsString>,
    /// The lock's name
    pub name: OsString,
}

#[derive(Args)]
pub struct Extend {
    /// How long the lock lasts from now
    #[arg(long, value_name = "DURATION", value_parser = duration, allow_hyphen_values = true)]
    pub ttl: Duration,
    #[command(flatten)]
    pub held: Held,
}

#[derive(Args)]
pub struct Name {
    /// The lock's name
    name: OsString,
    /// NAME is in hexadecimal, as name_hex in JSON
    #[arg(long)]
    hex: bool,
}

impl Name {
    pub fn bytes(&self) -> Result<Vec<u8>, Failure> {
        let typed = self.name.as_encoded_bytes();
        if !self.hex {
            return Ok(typed.to_vec());
        }
        hex::decode(typed).map_err(|_| {
            Failure::new(exit::INVALID, "with --hex, write each byte as two digits, as in 6a6f62")
        })
    }
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub name: Name,
    /// Print a JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct List {
    /// Only the names that start with this text, which is not a pattern
    pub prefix: Option<OsString>,
    /// Also list what may be another library's lock: every string with a ttl
    #[arg(long)]
    pub foreign: bool,
    /// Put first the locks with the most waiters, or those held for longest
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    pub sort: Option<Order>,
    /// Keep only the first N of that order
    #[arg(long, value_name = "N", allow_negative_numbers = true, requires = "sort")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub top: Option<u32>,
    /// Print one JSON object per line
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Order {
    Waiters,
    Held,
}

#[derive(Args)]
pub struct Unlock {
    /// Free it without its holder's token
    #[arg(long, required = true)]
    force: bool,
    /// Free only this process's hold or shares; exit 1 if it has none
    #[arg(long, value_name = "PID@HOST", value_parser = holder, conflicts_with = "foreign")]
    pub holder: Option<(u32, String)>,
    /// Delete the key even if it is not recognisably a lock
    #[arg(long)]
    pub foreign: bool,
    #[command(flatten)]
    pub name: Name,
}

#[derive(Args)]
pub struct Doctor {
    /// Check the ACL rights for this lock name; its lock is not touched
    #[arg(long, default_value = "doctor")]
    pub name: OsString,
    /// Print one JSON object per line
    #[arg(long)]
    pub json: bool,
}

pub fn parse() -> Result<Cli, Failure> {
    Cli::try_parse().map_err(|mut error| {
        // With a closed stream there is nobody left to tell.
        if !error.use_stderr() {
            let _ = error.print();
            return Failure::silent(exit::OK);
        }
        if let Some(tip) = tip_for_steps(&error).or_else(|| tip_for_run(&error)) {
            error.remove(ContextKind::SuggestedSubcommand);
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        let _ = io::stderr().write_all(without_urls(error.to_string()).as_bytes());
        Failure::silent(exit::INVALID)
    })
}

/// Explains other words for a pipeline's steps, and a token in the wrong place.
fn tip_for_steps(error: &clap::Error) -> Option<&'static str> {
    let context = |kind| error.get(kind).map(ContextValue::to_string);
    if let Some(word) = context(ContextKind::InvalidSubcommand) {
        return match &*word.to_lowercase() {
            "lock" | "take" => Some("to take a lock, write acquire NAME, or run NAME -- COMMAND"),
            "renew" | "refresh" => {
                Some("to make a lock last longer, write extend --ttl DURATION NAME")
            }
            _ => None,
        };
    }
    let (usage, argument) = (context(ContextKind::Usage)?, context(ContextKind::InvalidArg)?);
    let is_step = usage.contains(" release ") || usage.contains(" extend ");
    match &*argument {
        "--token" | "--force" if usage.contains(" unlock ") || is_step => {
            Some("with the token, write release NAME; without it, unlock --force NAME")
        }
        _ if is_step
            && error.kind() == ErrorKind::UnknownArgument
            && !argument.starts_with('-') =>
        {
            Some("it takes one name; put the token in REDLOCK_TOKEN or after --token")
        }
        _ => None,
    }
}

/// Explains what people type who know flock(1), where the parser's own tip would mislead.
fn tip_for_run(error: &clap::Error) -> Option<&'static str> {
    let context = |kind| error.get(kind).map(ContextValue::to_string);
    context(ContextKind::Usage).filter(|usage| usage.contains(" run "))?;
    if !matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::MissingRequiredArgument) {
        return None;
    }
    Some(match &*context(ContextKind::InvalidArg)? {
        "-n" | "--nb" | "--nonblock" => "leave it out: without --wait, the lock is tried once",
        "-x" | "--exclusive" => "leave it out: without --shared or --limit, the lock is exclusive",
        "--timeout" => "to wait for a busy lock, write --wait DURATION",
        "-c" | "--command" => "for a line of shell, write NAME -- sh -c '...'",
        "--limit <N>" => return None,
        _ if error.get(ContextKind::SuggestedArg).is_some() => return None,
        _ => "put -- between the names and the command, as in: redlock run backup -- ls -l",
    })
}

/// The parser quotes a misplaced argument, and a URL may have a password in it.
fn without_urls(mut message: String) -> String {
    for argument in std::env::args_os().skip(1) {
        let argument = argument.to_string_lossy();
        let option = argument.strip_prefix('-').and_then(|option| option.split_once('='));
        let value = option.map_or(&*argument, |(_, value)| value);
        // A holder, as in 42@host, has an @ too.
        let has_login = value.contains('@') && !message.contains("--holder <");
        if has_login && value.starts_with("redlock:") {
            message = message.replace(value, "<a token>");
        } else if has_login
            || ["://", "password="].iter().any(|sign| value.to_lowercase().contains(sign))
        {
            message = message.replace(value, "<a URL, which belongs after --url>");
        }
    }
    message
}

/// A number alone is seconds, as for sleep(1) and flock(1).
fn duration(text: &str) -> Result<Duration, &'static str> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    let zero = if text.starts_with('.') { "0" } else { "" };
    // To the parser, a capital M is months.
    humantime::parse_duration(&format!("{zero}{text}{unit}").to_lowercase())
        .map_err(|_| "write a duration such as 500ms, 30s, 1.5m or 1h30m")
}

fn wait(text: &str) -> Result<Duration, String> {
    if text.eq_ignore_ascii_case("forever") {
        return Ok(Duration::MAX);
    }
    duration(text).map_err(|advice| format!("{advice}, or \"forever\""))
}

fn holder(text: &str) -> Result<(u32, String), &'static str> {
    let (pid, host) = text.trim().split_once('@').unwrap_or_default();
    let pid = pid.parse().ok().filter(|_| !host.is_empty());
    Ok((
        pid.ok_or("write the holder as status shows it: its pid, an at sign and its host")?,
        host.into(),
    ))
}
