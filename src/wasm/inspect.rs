//! What an inspection finds, as the embedder reads it.

use super::client::millis;
use super::imports::{put, put_number};
use crate::rules::inspect::Info;

/// Puts an `Info`'s fields, with each list after its length. Kinds and states have the
/// C ABI's numbers, and no label is an empty one.
pub fn put_info(info: &Info) {
    put(&info.name);
    put_number((info.kind as u8).into());
    put_number(info.ttl.map_or(f64::NAN, millis));
    put_number(info.limit.map_or(f64::NAN, f64::from));
    put_number(info.permits as f64);
    put_number(info.waiters as f64);
    put_number(info.holders.len() as f64);
    for holder in &info.holders {
        put_process(&holder.host, holder.pid, &holder.label);
        put_number(millis(holder.ttl));
        put_number(holder.held.map_or(f64::NAN, millis));
        put_number(holder.permits.into());
        put_number((holder.state as u8).into());
    }
    put_number(info.queue.len() as f64);
    for waiter in &info.queue {
        put_process(&waiter.host, waiter.pid, &waiter.label);
        put_number((waiter.mode as u8).into());
        put_number(waiter.waited.map_or(f64::NAN, millis));
    }
}

fn put_process(host: &str, pid: u32, label: &Option<Vec<u8>>) {
    put(host.as_bytes());
    put_number(pid.into());
    put(label.as_deref().unwrap_or_default());
}
