//! The lines for the driver.

use std::fmt::Debug;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use redlock::{Counters, Error, Event, Info, Key};

pub type Reply = Result<Fields, Failure>;

pub enum Failure {
    Library(Error),
    Cancelled,
    Unsupported,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

#[derive(Default)]
pub struct Fields(String);

impl Fields {
    pub fn bytes(self, key: &str, value: impl AsRef<[u8]>) -> Self {
        Self(format!("{} {key}={}", self.0, percent_encode(value.as_ref(), NON_ALPHANUMERIC)))
    }

    pub fn number(self, key: &str, value: impl Into<Option<u64>>) -> Self {
        self.bytes(key, value.into().map(|number| number.to_string()).unwrap_or_default())
    }

    pub fn time(self, key: &str, value: impl Into<Option<Duration>>) -> Self {
        self.number(key, value.into().map(|time| time.as_millis() as u64))
    }

    pub fn word(self, key: &str, variant: impl Debug) -> Self {
        self.bytes(key, word(variant))
    }

    pub fn put(self, first: &str) {
        println!("{first}{}", self.0);
    }
}

fn word(variant: impl Debug) -> String {
    format!("{variant:?}").replace("AtLeast", "at-least").to_lowercase()
}

pub fn finish(reply: Reply) {
    match reply {
        Ok(fields) => fields.put("ok"),
        Err(Failure::Library(error)) => {
            Fields::default().bytes("message", error.to_string()).put(&word(error.kind()));
        }
        Err(Failure::Cancelled) => println!("cancelled"),
        Err(Failure::Unsupported) => println!("unsupported"),
    }
}

pub fn summary(info: &Info) -> Fields {
    Fields::default()
        .bytes("name", &info.name)
        .word("kind", info.kind)
        .time("ttl", info.ttl)
        .number("limit", info.limit.map(u64::from))
        .number("permits", info.permits)
        .number("waiters", info.waiters)
}

fn process(host: &str, pid: u32, label: Option<&[u8]>) -> Fields {
    Fields::default()
        .bytes("host", host)
        .number("pid", u64::from(pid))
        .bytes("label", label.unwrap_or_default())
}

pub fn inspection(info: &Info) -> Fields {
    for holder in &info.holders {
        process(&holder.host, holder.pid, holder.label.as_deref())
            .time("ttl", holder.ttl)
            .time("held", holder.held)
            .number("permits", u64::from(holder.permits))
            .word("state", holder.state)
            .put("holder");
    }
    for waiter in &info.queue {
        process(&waiter.host, waiter.pid, waiter.label.as_deref())
            .word("mode", waiter.mode)
            .time("waited", waiter.waited)
            .put("waiter");
    }
    summary(info)
}

pub fn freed(was_held: bool) -> Fields {
    Fields::default().number("freed", u64::from(was_held))
}

pub fn counters(counters: Counters) -> Fields {
    Fields::default()
        .number("acquired", counters.acquired)
        .number("busy", counters.busy)
        .number("lost", counters.lost)
        .number("renewed", counters.renewed)
        .number("errors", counters.errors)
        .time("waited", counters.waited)
}

pub fn put_event(event: Event) {
    Fields::default()
        .word("kind", event.kind)
        .bytes("name", event.name)
        .bytes("label", event.label)
        .time("duration", event.duration)
        .bytes("reason", event.reason)
        .number("missed", event.missed)
        .put("event");
}

pub fn put_key(key: Key) {
    Fields::default().bytes("key", key.key).number("fence", key.fence).put("key");
}

/// A macro, since the blocking lock and the async one share no trait.
macro_rules! describe {
    ($lock:expr) => {{
        $lock.keys().into_iter().for_each(reply::put_key);
        Fields::default()
            .bytes("name", $lock.name())
            .bytes("token", $lock.token())
            .number("fence", $lock.fence())
            .time("remaining", $lock.remaining())
            .word("kind", $lock.kind())
    }};
}
pub(crate) use describe;
