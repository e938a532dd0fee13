//! The client.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::TrySendError;
use std::time::Duration;

use super::borrowed::Borrowed;
use super::host::WasmHost;
use super::stack::{pop_bytes, pop_text};
use super::table::next_id;
use super::{executor, imports};
use crate::error::{Error, ErrorKind, Result};
use crate::facade::Client;
use crate::host::Tls;
use crate::routing::settings::{MAX_NODES, MAX_TTL, MIN_TTL, Settings};
use crate::routing::url::Config;
use crate::rules::locker::Locker;

thread_local! {
    static CLIENT: RefCell<Option<Client>> = const { RefCell::new(None) };
}

pub fn client() -> Client {
    CLIENT.with_borrow(Option::clone).expect("the client is open")
}

/// The numbers of the C ABI. A failure puts its message.
pub fn status(result: Result<()>) -> u32 {
    let Err(error) = result else { return 0 };
    imports::put(error.to_string().as_bytes());
    match error.kind() {
        ErrorKind::Busy => 1,
        ErrorKind::Lost => 2,
        ErrorKind::Unavailable => 3,
        ErrorKind::Invalid => 4,
        ErrorKind::Internal => 5,
    }
}

/// The embedder has refused negative numbers. What is too long to count has no limit.
pub fn duration(millis: f64) -> Option<Duration> {
    let counted = Duration::try_from_secs_f64(millis / 1e3);
    (!millis.is_nan()).then(|| counted.unwrap_or(Duration::MAX))
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

fn setting(name: &str, millis: f64, least: Duration) -> Result<Option<Duration>> {
    match duration(millis) {
        Some(value) if !(least..=MAX_TTL).contains(&value) => {
            Err(Error::invalid(format!("{name} is {value:?}; it must be {least:?} to 366 days")))
        }
        value => Ok(value),
    }
}

fn keep(locker: Locker) {
    CLIENT.set(Some(Client::new(locker)));
}

/// Frees the client. Its holds, lists and running calls go on, and its streams
/// close after the last of them.
#[unsafe(no_mangle)]
extern "C" fn forget_client() {
    drop(CLIENT.take());
}

/// Pops the machine's name and the URL. Returns a status, and connects to nothing.
///
/// If the URL asks for TLS, it puts `tls_ca`, `tls_cert`, `tls_key` and
/// `tls_server_name`, each empty if it was left out, and `tls_insecure` as 0 or 1.
/// The embedder checks the files now, and reads them again for each stream.
#[unsafe(no_mangle)]
extern "C" fn open_url(pid: u32) -> u32 {
    let (hostname, url) = (pop_text(), pop_text());
    status(Config::parse(&url).and_then(|config| {
        let host = WasmHost { timeout: config.settings.timeout };
        keep(Locker::open(Arc::new(host), &config, pid, &hostname)?);
        if let Some(Tls { ca, cert, key, server_name, insecure }) = config.tls {
            for text in [ca, cert, key, server_name] {
                imports::put(text.unwrap_or_default().as_bytes());
            }
            imports::put_number(insecure.into());
        }
        Ok(())
    }))
}

/// Opens on [`Borrowed`] nodes. Pops the machine's name and the prefix. Returns a status.
#[unsafe(no_mangle)]
extern "C" fn open_client(nodes: usize, timeout: f64, restart_guard: f64, pid: u32) -> u32 {
    let (hostname, prefix) = (pop_text(), pop_bytes().unwrap_or_default());
    let open = || {
        if nodes != 1 && !(3..=MAX_NODES).contains(&nodes) {
            let message = format!("a quorum needs 3 to {MAX_NODES} servers, not {nodes}");
            return Err(Error::invalid(message));
        }
        let timeout = setting("timeout", timeout, Duration::from_millis(1))?;
        let settings = Settings {
            nodes,
            prefix,
            timeout: timeout.unwrap_or(Settings::default().timeout),
            restart_guard: setting("restartGuard", restart_guard, MIN_TTL)?,
            ..Settings::default()
        };
        let nodes = (0..nodes).map(|node| Arc::new(Borrowed::new(node)) as _).collect();
        keep(Locker::new(Arc::new(WasmHost::default()), nodes, settings, pid, &hostname)?);
        Ok(())
    };
    status(open())
}

/// Returns when it must be called again at the latest, by the imported clock.
#[unsafe(no_mangle)]
extern "C" fn run() -> f64 {
    executor::run(true).map_or(f64::INFINITY, millis)
}

/// As [`run`], for an embedder that may have stalled with replies unread: no request
/// times out and no sleep ends, so the moment that it returns may have passed.
#[unsafe(no_mangle)]
extern "C" fn run_before_reading() -> f64 {
    executor::run(false).map_or(f64::INFINITY, millis)
}

/// The numbers of the C ABI.
#[unsafe(no_mangle)]
extern "C" fn counter(which: usize) -> f64 {
    let all = client().counters();
    let waited = all.waited.as_millis() as u64;
    [all.acquired, all.busy, all.lost, all.renewed, all.errors, waited][which] as f64
}

/// Asks for the import `event`, and returns the id of the observer.
#[unsafe(no_mangle)]
extern "C" fn observe() -> f64 {
    let id = next_id() as f64;
    client().observe(Box::new(move |event| {
        [&event.name, &event.label, event.reason.as_bytes()].into_iter().for_each(imports::put);
        match imports::event(id, event.kind as u32, millis(event.duration), event.missed as f64) {
            1 => Ok(()),
            0 => Err(TrySendError::Full(event)),
            _ => Err(TrySendError::Disconnected(event)),
        }
    }));
    id
}

#[unsafe(no_mangle)]
extern "C" fn is_tidying() -> bool {
    client().is_tidying()
}
