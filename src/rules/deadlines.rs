//! When an acquire and its requests must end.

use std::time::Duration;

use super::context::Context;
use crate::host::Moment;

/// How long past the end of a wait its last request, or leaving the queue, may take.
pub const GRACE: Duration = Duration::from_millis(250);

/// The deadlines of one acquire, however many names it has.
#[derive(Clone, Copy)]
pub struct Deadlines {
    pub start: Moment,
    pub wait_until: Moment,
    /// When its last request must have ended.
    pub end: Moment,
}

impl Deadlines {
    pub fn new(context: &Context, wait: Duration) -> Self {
        let start = context.host.now();
        let wait_until = start.saturating_add(wait);
        let end = (start + context.settings.timeout).max(wait_until.saturating_add(GRACE));
        Self { start, wait_until, end }
    }

    /// For a request that starts now.
    pub fn request(self, context: &Context) -> Moment {
        context.deadline().min(self.end)
    }

    /// For giving back what a failed acquire has, before it returns.
    pub fn retreat(context: &Context) -> Moment {
        context.host.now() + GRACE.min(context.settings.timeout)
    }
}
