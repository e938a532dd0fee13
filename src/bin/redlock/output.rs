//! Writing for people: nothing from Redis reaches a terminal unescaped.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::exit::{self, Failure};

/// Writes a line to stdout. A reader that has had enough ends the command quietly.
pub fn print(line: impl Display) -> Result<(), Failure> {
    writeln!(io::stdout(), "{line}").map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::silent(exit::OK),
        _ => Failure::new(exit::OUTPUT, format!("cannot write the output: {error}")),
    })
}

/// Rust puts /dev/null in the place of a closed stdout before `main`, so this looks sooner.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static AT_START: extern "C" fn() = note_closed_stdout;
static STDOUT_WAS_CLOSED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_closed_stdout() {
    // SAFETY: F_GETFD only reads the flags of a descriptor, which need not be open.
    STDOUT_WAS_CLOSED
        .store(unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) } < 0, Relaxed);
}

/// Writes a line to stdout that must not be lost, so every failure counts.
pub fn deliver(line: &str) -> io::Result<()> {
    if STDOUT_WAS_CLOSED.load(Relaxed) {
        return Err(io::Error::other("stdout is closed"));
    }
    // As a file, since `Stdout` takes a descriptor that cannot be written for a success.
    File::from(io::stdout().as_fd().try_clone_to_owned()?).write_all(format!("{line}\n").as_bytes())
}

/// Writes a line to stderr, in one piece. If that fails there is nobody left to tell.
pub fn say(message: &str) {
    let _ = io::stderr().write_all(format!("redlock: {}\n", printable(message)).as_bytes());
}

fn is_printable(c: char) -> bool {
    // After a letter, so that combining marks count as printable.
    matches!(c, '\\' | '\'' | '"') || format!("a{c}").escape_debug().count() == 2
}

fn push_escaped(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(text, "\\x{byte:02x}");
    }
}

/// The text with its control and invisible characters as `\xNN`.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if is_printable(c) {
            shown.push(c);
        } else {
            push_escaped(&mut shown, c.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    shown
}

/// Any bytes as one word that bash and zsh read back.
pub fn word(bytes: &[u8]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.:/@%+,".contains(c);
    match str::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Ok(text) if text.chars().all(|c| c != '\'' && is_printable(c)) => format!("'{text}'"),
        _ => {
            let mut quoted = String::new();
            for chunk in bytes.utf8_chunks() {
                quoted += &printable(&chunk.valid().replace('\\', r"\\").replace('\'', r"\'"));
                push_escaped(&mut quoted, chunk.invalid());
            }
            format!("$'{quoted}'")
        }
    }
}

/// A duration in its two largest units.
pub fn brief(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        s @ ..60 => format!("{s}.{}s", duration.subsec_millis() / 100),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ ..86400 => format!("{}h{:02}m", s / 3600, s / 60 % 60),
        s => format!("{}d{:02}h", s / 86400, s / 3600 % 24),
    }
}
