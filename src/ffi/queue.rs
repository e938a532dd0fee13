//! A queue behind a descriptor that can be polled.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use crate::error::Result;
use crate::host::locked;
use crate::native::system::denied;

/// The reader has one byte exactly while there are items.
pub struct Queue<T> {
    items: Mutex<VecDeque<T>>,
    reader: UnixStream,
    writer: UnixStream,
}

impl<T> Queue<T> {
    pub fn new() -> Result<Self> {
        let (reader, writer) = UnixStream::pair().map_err(denied)?;
        reader.set_nonblocking(true).map_err(denied)?;
        Ok(Self { items: Mutex::default(), reader, writer })
    }

    pub fn fd(&self) -> RawFd {
        self.reader.as_raw_fd()
    }

    /// Gives the item back if the queue has `most` already.
    pub fn push(&self, item: T, most: usize) -> std::result::Result<(), T> {
        let mut items = locked(&self.items);
        if items.len() >= most {
            return Err(item);
        }
        if items.is_empty() {
            // It cannot fail: the peer is open and its buffer is empty.
            let _ = (&self.writer).write(&[1]);
        }
        items.push_back(item);
        Ok(())
    }

    pub fn pop(&self) -> Option<T> {
        let mut items = locked(&self.items);
        let item = items.pop_front()?;
        if items.is_empty() {
            // Nothing is lost if the host has read the byte itself.
            let _ = (&self.reader).read(&mut [0]);
        }
        Some(item)
    }
}
