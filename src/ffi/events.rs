//! Completions and losses for an event loop, and a client's events for an observer.

use std::os::fd::RawFd;
use std::sync::mpsc::TrySendError;
use std::sync::{Arc, Weak};

use super::queue::Queue;
use crate::Client;
use crate::error::{Error, Result};
use crate::native::fork::Local;
use crate::rules::monitor::{self, MAX_EVENTS};

#[derive(Clone, Copy)]
pub enum Event {
    Done,
    Lost,
}

/// Held by the call or lock that events are about. They are void once it is gone.
#[derive(Default)]
pub struct Subject(Arc<()>);

/// An event that may come to pass.
pub struct Notice {
    event: Event,
    tag: u64,
    subject: Weak<()>,
    queue: Weak<Queue<Notice>>,
}

impl Notice {
    pub fn post(self) {
        if let Some(queue) = self.queue.upgrade().filter(|_| self.subject.strong_count() > 0) {
            let _ = queue.push(self, usize::MAX);
        }
    }
}

pub struct Events(Local<Arc<Queue<Notice>>>);

impl Events {
    pub fn new() -> Result<Self> {
        Ok(Self(Local::new(Arc::new(Queue::new()?))))
    }

    pub fn fd(&self) -> Option<RawFd> {
        self.0.get().map(|queue| queue.fd())
    }

    pub(super) fn notice(&self, event: Event, tag: u64, subject: &Subject) -> Result<Notice> {
        let queue = self
            .0
            .get()
            .ok_or_else(|| Error::invalid("this event queue belongs to the parent process"))?;
        Ok(Notice { event, tag, subject: Arc::downgrade(&subject.0), queue: Arc::downgrade(queue) })
    }

    pub fn next(&self) -> Option<(Event, u64)> {
        let queue = self.0.get()?;
        let notice = std::iter::from_fn(|| queue.pop()).find(|it| it.subject.strong_count() > 0)?;
        Some((notice.event, notice.tag))
    }
}

pub struct Observer(Local<Arc<Queue<monitor::Event>>>);

impl Observer {
    pub fn new(client: &Client) -> Result<Self> {
        let queue = Arc::new(Queue::new()?);
        let weak = Arc::downgrade(&queue);
        client.0.get()?.client.observe(Box::new(move |event| match weak.upgrade() {
            Some(queue) => queue.push(event, MAX_EVENTS).map_err(TrySendError::Full),
            None => Err(TrySendError::Disconnected(event)),
        }));
        Ok(Self(Local::new(queue)))
    }

    pub fn fd(&self) -> Option<RawFd> {
        self.0.get().map(|queue| queue.fd())
    }

    pub fn next(&self) -> Option<monitor::Event> {
        self.0.get()?.pop()
    }
}
