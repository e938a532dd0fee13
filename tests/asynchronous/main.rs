//! The habits of the asynchronous API: executors, dropping, and threads. What it owes as
//! any binding does is in the conformance suite.

mod dropping;
mod executors;
mod synchronized;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use redlock::{AsyncClient, AsyncLock, Client, Options};
use testkit::Server;

/// A ttl or a wait that no test reaches.
const LONG: Duration = Duration::from_secs(120);
const NO_WAIT: Duration = Duration::ZERO;

/// The blocking client is a witness, with connections of its own.
fn start() -> (Server, AsyncClient, Client) {
    let server = Server::start();
    let url = format!("{}?timeout=30s", server.url());
    (server, AsyncClient::open(&url).unwrap(), Client::open(&url).unwrap())
}

fn take(client: &AsyncClient, options: &Options) -> AsyncLock {
    block_on(client.acquire_with("a", LONG, NO_WAIT, options)).unwrap()
}

fn waiters(witness: &Client) -> u64 {
    witness.inspect("a").unwrap().waiters
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// An executor that is not tokio, and has neither sockets nor timers.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut future, waker) = (pin!(future), Arc::new(Unpark(thread::current())).into());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Polls a call once, which starts it.
fn started<F: Future>(call: F) -> Pin<Box<F>> {
    let mut call = Box::pin(call);
    assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    call
}

/// Polls a call once, and returns when it has its answer, which nobody has then collected.
fn answered<F: Future>(call: F) -> Pin<Box<F>> {
    let (mut call, woken) = (Box::pin(call), Arc::new(Unpark(thread::current())));
    assert!(call.as_mut().poll(&mut Context::from_waker(&woken.clone().into())).is_pending());
    testkit::eventually("the call has used its waker", || Arc::strong_count(&woken) == 1);
    call
}
