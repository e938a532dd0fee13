//! The part of a client's configuration that the rules read.

use std::time::Duration;

pub const MIN_TTL: Duration = Duration::from_millis(10);
pub const MAX_TTL: Duration = Duration::from_secs(366 * 24 * 3600);
/// A set of nodes is a `u32`.
pub const MAX_NODES: usize = 32;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Independent servers; more than one make a quorum.
    pub nodes: usize,
    pub prefix: Vec<u8>,
    /// The longest that one request takes, connecting and retries included.
    pub timeout: Duration,
    pub restart_guard: Option<Duration>,
    /// How many replicas must have a grant or an extension before it counts.
    pub replicas: u32,
    /// Other clients poll for the same locks, and need to find them free.
    pub mixed: bool,
    /// A release returns once it is sent.
    pub background_release: bool,
    /// A server may be deposed unawares. Each reply is checked for that, which no message can be.
    pub sentinel: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            nodes: 1,
            prefix: Vec::new(),
            timeout: Duration::from_secs(2),
            restart_guard: None,
            replicas: 0,
            mixed: false,
            background_release: false,
            sentinel: false,
        }
    }
}
