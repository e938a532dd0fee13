//! The commands as calls of `AsyncClient` and `AsyncLock`.

use std::pin::pin;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use redlock::{AsyncClient, AsyncLock, Event};

use crate::command::Command;
use crate::reply::{self, Failure, Fields, Reply, describe};

#[derive(Default)]
pub struct Runner {
    client: Option<AsyncClient>,
    locks: Vec<AsyncLock>,
    events: Option<BoxStream<'static, Event>>,
}

impl Runner {
    /// It cancels a call by dropping its future.
    pub async fn obey(&mut self, c: &Command) -> Reply {
        let mut call = pin!(self.call(c));
        if !c.cancellable {
            return call.await;
        }
        while !crate::cancelled() {
            if let Ok(reply) = tokio::time::timeout(Duration::from_millis(1), &mut call).await {
                return reply;
            }
        }
        Err(Failure::Cancelled)
    }

    async fn call(&mut self, c: &Command) -> Reply {
        if let Some(number) = c.lock {
            return call_lock(&self.locks[number], c).await;
        }
        if c.verb == "open" {
            self.client = Some(AsyncClient::open(&c.url)?);
            return Ok(Fields::default());
        }
        let client = self.client.clone().expect("the first command is open");
        match (c.verb.as_str(), &c.host) {
            ("acquire", _) => {
                self.keep(client.acquire_with(&c.name, c.ttl, c.wait, &c.options).await?)
            }
            ("adopt", _) => self.keep(client.adopt(&c.name, &c.token, &c.options).await?),
            ("inspect", _) => Ok(reply::inspection(&client.inspect(&c.name).await?)),
            ("list", _) => {
                let mut found = client.list(&c.name, c.foreign)?;
                while let Some(info) = found.next().await {
                    reply::summary(&info?).put("found");
                }
                Ok(Fields::default())
            }
            ("force", None) => Ok(reply::freed(client.force_release(&c.name, c.foreign).await?)),
            ("force", Some(host)) => {
                Ok(reply::freed(client.force_release_holder(&c.name, c.pid, host).await?))
            }
            ("counters", _) => Ok(reply::counters(client.counters())),
            ("observe", _) => {
                self.events = Some(client.observe()?.boxed());
                Ok(Fields::default())
            }
            ("events", _) => {
                let events = self.events.as_mut().expect("observe comes before events");
                std::iter::from_fn(|| events.next().now_or_never()?).for_each(reply::put_event);
                Ok(Fields::default())
            }
            _ => Err(Failure::Unsupported),
        }
    }

    fn keep(&mut self, lock: AsyncLock) -> Reply {
        let fields = describe!(lock).number("lock", self.locks.len() as u64);
        self.locks.push(lock);
        Ok(fields)
    }
}

async fn call_lock(lock: &AsyncLock, c: &Command) -> Reply {
    match c.verb.as_str() {
        "describe" => return Ok(describe!(lock)),
        "watch" => return Err(lock.lost().await.into()),
        "valid" => lock.valid()?,
        "check" => lock.check().await?,
        "extend" => lock.extend(c.ttl).await?,
        "upgrade" => lock.upgrade(c.wait).await?,
        "downgrade" => lock.downgrade().await?,
        "detach" => lock.detach(),
        "release" => lock.release().await?,
        _ => return Err(Failure::Unsupported),
    }
    Ok(Fields::default())
}
