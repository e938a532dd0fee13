//! The commands as calls of `Client` and `Lock`.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use redlock::{Client, Event, Lock};

use crate::command::Command;
use crate::reply::{self, Failure, Fields, Reply, describe};

#[derive(Default)]
pub struct Runner {
    client: Option<Client>,
    locks: Vec<Lock>,
    events: Option<Receiver<Event>>,
}

impl Runner {
    pub fn obey(&mut self, c: &Command) -> Reply {
        if let Some(number) = c.lock {
            return obey_lock(&self.locks[number], c);
        }
        if c.verb == "open" {
            self.client = Some(Client::open(&c.url)?);
        }
        let client = self.client.clone().expect("the first command is open");
        match (c.verb.as_str(), &c.host) {
            ("open", _) => {}
            ("acquire", _) => return self.keep(acquire(&client, c)?),
            ("adopt", _) if !c.cancellable => {
                return self.keep(client.adopt(&c.name, &c.token, &c.options)?);
            }
            ("inspect", _) => return Ok(reply::inspection(&client.inspect(&c.name)?)),
            ("list", _) => {
                for info in client.list(&c.name, c.foreign)? {
                    reply::summary(&info?).put("found");
                }
            }
            ("force", None) => return Ok(reply::freed(client.force_release(&c.name, c.foreign)?)),
            ("force", Some(host)) => {
                return Ok(reply::freed(client.force_release_holder(&c.name, c.pid, host)?));
            }
            ("counters", _) => return Ok(reply::counters(client.counters())),
            ("observe", _) => self.events = Some(client.observe()?),
            ("events", _) => {
                self.events.iter().flat_map(Receiver::try_iter).for_each(reply::put_event);
            }
            _ => return Err(Failure::Unsupported),
        }
        Ok(Fields::default())
    }

    fn keep(&mut self, lock: Lock) -> Reply {
        let fields = describe!(lock).number("lock", self.locks.len() as u64);
        self.locks.push(lock);
        Ok(fields)
    }
}

fn acquire(client: &Client, c: &Command) -> Result<Lock, Failure> {
    if !c.cancellable {
        return Ok(client.acquire_with(&c.name, c.ttl, c.wait, &c.options)?);
    }
    let mut acquiring = client.start_acquire(&c.name, c.ttl, c.wait, &c.options)?;
    while !crate::cancelled() {
        if let Some(lock) = acquiring.wait(Duration::from_millis(1))? {
            return Ok(lock);
        }
    }
    Err(Failure::Cancelled)
}

fn obey_lock(lock: &Lock, c: &Command) -> Reply {
    match c.verb.as_str() {
        "describe" => return Ok(describe!(lock)),
        "valid" => lock.valid()?,
        "check" => lock.check()?,
        "extend" => lock.extend(c.ttl)?,
        "watch" => lock.lost().recv().map_or(Ok(()), Err)?,
        "upgrade" if !c.cancellable => lock.upgrade(c.wait)?,
        "downgrade" => lock.downgrade()?,
        "detach" => lock.detach(),
        "release" => lock.release()?,
        _ => return Err(Failure::Unsupported),
    }
    Ok(Fields::default())
}
