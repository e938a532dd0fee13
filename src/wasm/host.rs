//! Gives the rules JavaScript's Redis client, clock and entropy.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use redis::{Arg, Value};
use tokio::sync::oneshot;

use super::executor::{self, Sleep};
use super::{imports, stack};
use crate::lock::error::Result;
use crate::lock::host::{Fault, FaultKind, Host, Job, JobId, Moment, Reply, Request};
use crate::lock::lobby::Lobby;

thread_local! {
    static UNANSWERED: RefCell<BTreeMap<u64, oneshot::Sender<Reply>>> =
        const { RefCell::new(BTreeMap::new()) };
    static LOBBY: OnceCell<Arc<Lobby>> = const { OnceCell::new() };
}

/// A request that is withdrawn if its caller leaves before the answer.
struct Ticket(u64);

impl Drop for Ticket {
    fn drop(&mut self) {
        if UNANSWERED.with_borrow_mut(|requests| requests.remove(&self.0)).is_some() {
            imports::withdraw(self.0 as f64);
        }
    }
}

async fn exchange(request: Request<'_>) -> Reply {
    if request.limit.is_zero() {
        return Err(Fault::new(FaultKind::Unreachable, "timed out before the request was sent"));
    }
    let (ticket, (sender, receiver)) = (Ticket(executor::next_serial()), oneshot::channel());
    UNANSWERED.with_borrow_mut(|requests| requests.insert(ticket.0, sender));
    for arg in request.command.args_iter() {
        if let Arg::Simple(bytes) = arg {
            imports::put(bytes);
        }
    }
    imports::send(ticket.0 as f64, request.node);
    let answer = match select(receiver, Sleep::new(request.limit)).await {
        Either::Left((answer, _)) => answer,
        // Only the Redis client knows whether the command has left it.
        Either::Right(((), receiver)) => {
            imports::withdraw(ticket.0 as f64);
            receiver.await
        }
    };
    answer.expect("a sender is dropped only by answering or with its ticket")
}

fn answer(request: f64, reply: Reply) {
    if let Some(sender) = UNANSWERED.with_borrow_mut(|requests| requests.remove(&(request as u64)))
    {
        let _ = sender.send(reply);
    }
}

/// Pops Redis's reply to a request.
#[unsafe(no_mangle)]
extern "C" fn reply(request: f64) {
    let value = match stack::pop() {
        // Clients do not tell a status from a string, and no script replies with this one.
        Value::BulkString(bytes) if bytes == b"OK" => Value::Okay,
        value => value,
    };
    answer(request, Ok(value));
}

/// Pops the text of a request's fault.
#[unsafe(no_mangle)]
extern "C" fn fault(request: f64, kind: u32) {
    let kind = match kind {
        0 => FaultKind::Rejected,
        1 => FaultKind::Unreachable,
        2 => FaultKind::TimedOut,
        _ => FaultKind::Dropped,
    };
    let text = stack::pop_bytes().unwrap_or_default();
    answer(request, Err(Fault::new(kind, String::from_utf8_lossy(&text))));
}

/// Pops a message of the subscription, or nil when one has begun or ended.
#[unsafe(no_mangle)]
extern "C" fn deliver() {
    let message = stack::pop_bytes();
    LOBBY.with(|lobby| match (lobby.get(), message) {
        (Some(lobby), Some(message)) => lobby.deliver(&message),
        (Some(lobby), None) => lobby.resync(),
        (None, _) => {}
    });
}

pub struct WasmHost;

impl Host for WasmHost {
    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Reply> {
        Box::pin(exchange(request))
    }

    fn listen(&self, node: usize, _slot: u16, lobby: &Arc<Lobby>) {
        LOBBY.with(|known| imports::put(known.get_or_init(|| lobby.clone()).channel().as_bytes()));
        imports::listen(node);
    }

    fn now(&self) -> Moment {
        imports::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(Sleep::new(duration))
    }

    fn schedule(&self, at: Moment, job: Job) -> JobId {
        executor::schedule(at, job)
    }

    fn unschedule(&self, id: JobId) {
        executor::unschedule(id);
    }

    fn finish(&self, job: Job) {
        executor::spawn(executor::next_serial(), job);
    }

    fn random(&self) -> Result<u128> {
        Ok(imports::random())
    }
}
