//! Files, which the embedder reads in its own time: their mount may hang.

use std::io;

use tokio::sync::oneshot;

use super::table::{self, Table, next_id};
use super::{imports, stack};

/// The most that a password file may have.
const MAX_FILE: usize = 64 * 1024;

thread_local! {
    static READERS: Table<oneshot::Sender<io::Result<Vec<u8>>>> = const { table::new() };
}

pub async fn read(path: &str) -> io::Result<Vec<u8>> {
    let (id, (sender, receiver)) = (next_id(), oneshot::channel());
    READERS.with_borrow_mut(|readers| {
        readers.retain(|_, reader| !reader.is_closed());
        readers.insert(id, sender);
    });
    imports::put(path.as_bytes());
    imports::read_file(id as f64, MAX_FILE + 1);
    let bytes = receiver.await.expect("a reader that waits is kept")?;
    if bytes.len() > MAX_FILE { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// Answers the import `read_file`. Pops the file's bytes, or why it could not be read.
#[unsafe(no_mangle)]
extern "C" fn file_read(read: f64, succeeded: bool) {
    let content = match succeeded {
        true => Ok(stack::pop_bytes().unwrap_or_default()),
        false => Err(io::Error::other(stack::pop_text())),
    };
    if let Some(reader) = READERS.with_borrow_mut(|readers| readers.remove(&(read as u64))) {
        drop(reader.send(content));
    }
}
