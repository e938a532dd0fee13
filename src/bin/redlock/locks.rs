//! `status`, `list` and `unlock`.

use std::time::Duration;

use redlock::{Client, ErrorKind, Holder, Info, Kind};
use serde_json::{Value, json};

use crate::args::{List, Status, Unlock};
use crate::exit::{self, Failure, Outcome};
use crate::output::{brief, print, say, word};

const HEADER: [&str; 5] = ["KIND", "LEFT", "WAITERS", "HOLDER", "NAME"];

pub fn status(client: &Client, args: &Status) -> Outcome {
    let info = client.inspect(args.name.bytes()?)?;
    if args.json {
        print(to_json(&info))?;
        return Ok(exit::OK);
    }
    print(columns(HEADER))?;
    if info.holders.is_empty() {
        print(row(&info, info.ttl, "-"))?;
    }
    for holder in &info.holders {
        print(row(&info, Some(holder.ttl), &process(holder)))?;
    }
    Ok(exit::OK)
}

pub fn list(client: &Client, args: &List) -> Outcome {
    let prefix = args.prefix.as_deref().unwrap_or_default().as_encoded_bytes();
    let mut locks = client.list(prefix, args.foreign)?.peekable();
    if !args.json && !matches!(locks.peek(), Some(Err(_))) {
        print(columns(HEADER))?;
    }
    if locks.peek().is_none() && prefix.contains(&b'*') {
        say(&format!("no name starts with {}; write the prefix without *", word(prefix)));
    }
    for info in locks {
        let info = info?;
        if args.json {
            print(to_json(&info))?;
        } else {
            print(row(&info, info.ttl, holders(&info).as_deref().unwrap_or("-")))?;
        }
    }
    Ok(exit::OK)
}

pub fn unlock(client: &Client, args: &Unlock) -> Outcome {
    let name = args.name.bytes()?;
    let shown = word(&name);
    let is_foreign = || client.inspect(&name).is_ok_and(|info| info.kind == Kind::Foreign);
    match client.force_release(&name, args.foreign) {
        Ok(true) => print(format_args!("freed {shown}"))?,
        Ok(false) => print(format_args!("{shown} was not held"))?,
        Err(error) if error.kind() == ErrorKind::Invalid && is_foreign() => {
            let message = format!(
                "{shown} is not recognisably a lock: it may be another library's, or other data; \
                 add --foreign to delete the key anyway"
            );
            return Err(Failure::new(exit::INVALID, message));
        }
        Err(error) => return Err(error.into()),
    }
    Ok(exit::OK)
}

/// The first holder and how many more there are, as one word.
pub fn holders(info: &Info) -> Option<String> {
    Some(match info.holders.split_first()? {
        (only, []) => process(only),
        (first, others) => format!("{},+{}", process(first), others.len()),
    })
}

fn process(holder: &Holder) -> String {
    word(format!("{}@{}", holder.pid, holder.host).as_bytes())
}

fn kind(info: &Info) -> &'static str {
    match info.kind {
        Kind::Free => "free",
        Kind::Exclusive => "exclusive",
        Kind::Shared => "shared",
        _ => "foreign",
    }
}

fn row(info: &Info, left: Option<Duration>, holder: &str) -> String {
    let permits = info.limit.map(|limit| format!(":{}/{limit}", info.holders.len()));
    let endless = if info.kind == Kind::Free { "-" } else { "forever" };
    columns([
        &format!("{}{}", kind(info), permits.unwrap_or_default()),
        &left.map_or(endless.to_owned(), brief),
        &info.waiters.to_string(),
        holder,
        &word(&info.name),
    ])
}

/// The widths are fixed and the name comes last, so that rows can stream.
fn columns([kind, left, waiters, holder, name]: [&str; 5]) -> String {
    format!("{kind:<12} {left:>7}  {waiters:>7}  {holder:<24} {name}")
}

fn to_json(info: &Info) -> Value {
    let millis = |duration: Duration| duration.as_millis() as u64;
    let holder = |it: &Holder| json!({"host": it.host, "pid": it.pid, "ttl_ms": millis(it.ttl)});
    json!({
        "name": str::from_utf8(&info.name).ok(),
        "name_hex": hex::encode(&info.name),
        "kind": kind(info),
        "ttl_ms": info.ttl.map(millis),
        "limit": info.limit,
        "waiters": info.waiters,
        "holders": info.holders.iter().map(holder).collect::<Value>(),
    })
}
