//! Reads small files off the runtime's thread, since a mount may hang.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use futures_util::future::{FutureExt, Shared};
use tokio::sync::oneshot;

use super::fork::PerProcess;
use super::system;
use crate::host::locked;

/// The most that is read of a password file.
const MAX_FILE: u64 = 64 * 1024;

type Reading = Shared<oneshot::Receiver<Result<Vec<u8>, Arc<io::Error>>>>;

/// Joins a read of `path` that is under way, so a file that hangs costs one thread.
pub async fn read(path: &str) -> io::Result<Vec<u8>> {
    let outcome = join_or_start(path)?.await.map_err(io::Error::other)?;
    outcome.map_err(io::Error::other)
}

fn join_or_start(path: &str) -> io::Result<Reading> {
    static READINGS: PerProcess<Mutex<BTreeMap<String, Reading>>> = PerProcess::new();
    let readings = READINGS.get_or_make(|| Ok(Mutex::default())).map_err(io::Error::other)?;
    let mut under_way = locked(readings);
    if let Some(reading) = under_way.get(path) {
        return Ok(reading.clone());
    }
    let (own_path, (sender, receiver)) = (path.to_owned(), oneshot::channel());
    system::spawn("redlock-file", move || {
        let outcome = read_now(&own_path);
        locked(readings).remove(&own_path);
        drop(sender.send(outcome.map_err(Arc::new)));
    })?;
    Ok(under_way.entry(path.to_owned()).or_insert(receiver.shared()).clone())
}

fn read_now(path: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
