//! What the embedder supplies.

use std::time::Duration;

use crate::host::Moment;

// SAFETY: the bindings supply these signatures. Only those that take a pointer touch
// this module's memory.
#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Monotonic, and counts suspend.
    safe fn clock() -> f64;
    /// Draws from the system each time. Whatever is drawn ahead or expanded in the process
    /// is the same in every copy of a restored snapshot.
    fn fill_random(start: *mut u8, len: usize);
    /// Starts to read at most `limit` bytes of the file whose path was [`put`], and answers
    /// with the export `file_read`. It must not block.
    pub safe fn read_file(read: f64, limit: usize);

    /// The values that are put make a list, which the next import that speaks of them
    /// takes, or else the caller of the export.
    fn put_bytes(start: *const u8, len: usize, is_text: bool);
    pub safe fn put_number(number: f64);
    /// Ends a call, with a status of the C ABI. A failure has [`put`] its message.
    /// The export that started it says what a success puts, and what `number` is.
    pub safe fn done(call: f64, status: u32, number: f64);
    /// Says that a watched hold is lost, for the reason that was [`put`].
    pub safe fn lost(hold: f64);
    /// Offers an observer an event, whose name, label and reason were [`put`]. It returns
    /// 1 if that took it, 0 if its queue is full, and -1 if it is gone.
    pub safe fn event(observer: f64, kind: u32, duration: f64, missed: f64) -> i32;

    /// Opens a [`super::stream`] to the host that was [`put`], or with a port of -1 to
    /// that Unix socket. It looks the name up each time, and sets no-delay and keep-alive.
    pub safe fn connect(stream: f64, port: i32, tls: bool);
    /// Takes all of the bytes, to be sent in order. It must not block.
    fn write_bytes(stream: f64, start: *const u8, len: usize);
    /// Closes a stream or gives up opening it. Unsent bytes may be dropped.
    pub safe fn close(stream: f64);

    // Only a client on borrowed nodes calls the rest.

    /// Sends the command whose arguments were [`put`], and answers with the
    /// export `reply` or `fault`.
    pub safe fn send(request: f64, node: usize);
    /// Keeps a request from being sent if it still can, and answers it promptly.
    pub safe fn withdraw(request: f64);
    /// Subscribes to the channel that was [`put`]. It answers `request` once the
    /// subscription has begun, and again when it has ended.
    pub safe fn subscribe(request: f64, node: usize);
}

pub fn now() -> Moment {
    Duration::from_nanos((clock() * 1e6) as u64)
}

pub fn random() -> u128 {
    let mut bytes = [0; 16];
    // SAFETY: it writes `len` bytes at `start`, and keeps no reference.
    unsafe { fill_random(bytes.as_mut_ptr(), bytes.len()) };
    u128::from_ne_bytes(bytes)
}

/// Hands bytes over, for the next import or as the result of an export.
pub fn put(bytes: &[u8]) {
    // SAFETY: it copies `len` bytes from `start`, and keeps no reference.
    unsafe { put_bytes(bytes.as_ptr(), bytes.len(), str::from_utf8(bytes).is_ok()) };
}

pub fn write(stream: f64, bytes: &[u8]) {
    // SAFETY: it copies `len` bytes from `start`, and keeps no reference.
    unsafe { write_bytes(stream, bytes.as_ptr(), bytes.len()) };
}
