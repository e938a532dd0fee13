//! A lock's state, as rows of a table and as JSON.

use std::time::Duration;

use redlock::{Holder, HolderState, Info, Kind, Waiter};
use serde_json::{Value, json};

use crate::output::{brief, word};

pub fn header() -> String {
    columns(["KIND", "LEFT", "HELD", "WAITERS", "HOLDER", "LABEL", "NAME"])
}

/// One row, with the time and the label of the holder that has held it for longest.
pub fn summary(info: &Info) -> String {
    row(info, info.ttl, leading(info), holders(info))
}

/// A table with a row for each holder, and one of the queue.
pub fn details(info: &Info) -> Vec<String> {
    let mut lines = vec![header()];
    lines.extend(info.holders.is_empty().then(|| summary(info)));
    for holder in &info.holders {
        let permits =
            if holder.permits > 1 { format!("*{}", holder.permits) } else { String::new() };
        lines.push(row(info, Some(holder.ttl), Some(holder), Some(who(holder) + &permits)));
    }
    if let Some(holder) = leading(info).filter(|holder| !has_process(holder)) {
        let name = process(holder.pid, &holder.host);
        let advice = format!("No process is meant to keep it. For unlock, it is --holder {name}");
        lines.extend([String::new(), sentence(info), advice]);
    }
    if !info.queue.is_empty() {
        let header = queue_columns(["QUEUE", "MODE", "WAITED", "WAITER", "LABEL"]);
        lines.extend([String::new(), header]);
    }
    for (place, waiter) in (1_u32..).zip(&info.queue) {
        lines.push(queue_columns([
            &place.to_string(),
            mode(waiter),
            &or_dash(waiter.waited.map(brief)),
            &process(waiter.pid, &waiter.host),
            &or_dash(waiter.label.as_deref().map(word)),
        ]));
    }
    lines
}

/// Who has a lock that is not free, and for how much longer.
pub fn sentence(info: &Info) -> String {
    let (name, holder) = (word(&info.name), leading(info));
    let left = info.ttl.map_or("no expiry".to_owned(), |ttl| format!("{} left", brief(ttl)));
    let label = holder.and_then(|holder| holder.label.as_deref());
    let label = label.map(|label| format!("{}, ", word(label))).unwrap_or_default();
    let what = match holder.map(|holder| (holder.state, process(holder.pid, &holder.host))) {
        Some((HolderState::AtLeast, _)) => "is kept only by its at-least time".to_owned(),
        Some((HolderState::Unattended, _)) => "was taken by `redlock acquire`".to_owned(),
        Some((HolderState::Reserved, next)) => format!("is reserved for {next}"),
        _ => format!("is held by {}", holders(info).unwrap_or("another program".to_owned())),
    };
    let permits = info.limit.map(|limit| format!("{} of {limit} permits taken, ", info.permits));
    format!("{name} {what} ({label}{}{left})", permits.unwrap_or_default())
}

/// One holder and how many more there are, as one word.
pub fn holders(info: &Info) -> Option<String> {
    let (first, others) = (who(leading(info)?), info.holders.len() - 1);
    Some(if others == 0 { first } else { format!("{first},+{others}") })
}

/// The holder that says most of a lock: one that is at work, and has been for longest.
fn leading(info: &Info) -> Option<&Holder> {
    let is_at_work =
        |it: &Holder| matches!(it.state, HolderState::Holding | HolderState::Unattended);
    info.holders.iter().rev().max_by_key(|holder| (is_at_work(holder), holder.held))
}

/// If not, its pid would look like that of a holder that has died.
fn has_process(holder: &Holder) -> bool {
    !matches!(holder.state, HolderState::Unattended | HolderState::AtLeast)
}

fn who(holder: &Holder) -> String {
    if has_process(holder) { process(holder.pid, &holder.host) } else { state(holder).into() }
}

fn state(holder: &Holder) -> &'static str {
    match holder.state {
        HolderState::Reserved => "reserved",
        HolderState::Unattended => "unattended",
        HolderState::AtLeast => "at-least",
        _ => "holding",
    }
}

pub fn process(pid: u32, host: &str) -> String {
    word(format!("{pid}@{host}").as_bytes())
}

fn kind(info: &Info) -> &'static str {
    match info.kind {
        Kind::Free => "free",
        Kind::Exclusive => "exclusive",
        Kind::Shared => "shared",
        _ => "foreign",
    }
}

fn mode(waiter: &Waiter) -> &'static str {
    if waiter.mode == Kind::Shared { "shared" } else { "exclusive" }
}

fn or_dash(text: Option<String>) -> String {
    text.unwrap_or("-".to_owned())
}

fn row(
    info: &Info,
    left: Option<Duration>,
    holder: Option<&Holder>,
    who: Option<String>,
) -> String {
    let permits = info.limit.map(|limit| format!(":{}/{limit}", info.permits));
    let endless = if info.kind == Kind::Free { "-" } else { "forever" };
    columns([
        &format!("{}{}", kind(info), permits.unwrap_or_default()),
        &left.map_or(endless.to_owned(), brief),
        &or_dash(holder.and_then(|holder| holder.held).map(brief)),
        &info.waiters.to_string(),
        &or_dash(who),
        &or_dash(holder.and_then(|holder| holder.label.as_deref()).map(word)),
        &word(&info.name),
    ])
}

/// The widths are fixed and the name comes last, so that rows can stream.
fn columns([kind, left, held, waiters, holder, label, name]: [&str; 7]) -> String {
    format!("{kind:<12} {left:>7}  {held:>7}  {waiters:>7}  {holder:<21} {label:<17} {name}")
}

fn queue_columns([place, mode, waited, waiter, label]: [&str; 5]) -> String {
    format!("{place:<6} {mode:<10} {waited:>7}  {waiter:<21} {label}")
}

pub fn json(info: &Info) -> Value {
    let millis = |duration: Duration| duration.as_millis() as u64;
    let text = |label: &Option<Vec<u8>>| json!(label.as_deref().map(String::from_utf8_lossy));
    let holder = |it: &Holder| {
        json!({
            "host": it.host, "pid": it.pid, "ttl_ms": millis(it.ttl),
            "label": text(&it.label), "held_ms": it.held.map(millis),
            "permits": it.permits, "state": state(it),
        })
    };
    let waiter = |it: &Waiter| {
        json!({
            "host": it.host, "pid": it.pid, "label": text(&it.label), "mode": mode(it),
            "waited_ms": it.waited.map(millis),
        })
    };
    json!({
        "name": str::from_utf8(&info.name).ok(),
        "name_hex": hex::encode(&info.name),
        "kind": kind(info),
        "ttl_ms": info.ttl.map(millis),
        "limit": info.limit,
        "permits": info.permits,
        "waiters": info.waiters,
        "holders": info.holders.iter().map(holder).collect::<Value>(),
        "queue": info.queue.iter().map(waiter).collect::<Value>(),
    })
}
