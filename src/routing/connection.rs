//! One stream that many callers share: commands go out in order, and each reply
//! finds the caller that is next in line.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use redis::{Cmd, Parser, Value};
use tokio::io::ReadBuf;
use tokio::sync::{Notify, oneshot};

use super::fault::{Cause, Fault, Reply};
use super::node::Listener;
use crate::host::{Address, Host, Stream, locked};

/// With this many requests unanswered, and the oldest given up, no more are sent.
const BACKLOG: usize = 64;

/// Dropping it closes the stream.
pub struct Connection(Arc<Wire>);

struct Wire {
    /// Names the server in faults.
    server: String,
    /// What to check if it breaks before the server has said anything.
    hint: &'static str,
    listener: Option<Arc<dyn Listener>>,
    /// How many replies and messages have come.
    heard: AtomicU64,
    /// Tells of the end of a backlog.
    caught_up: Notify,
    /// Callers meet here, so it is never locked across a system call or a wake-up.
    line: Mutex<Line>,
    /// `None` once it is closed. It is locked before `line`.
    io: Mutex<Option<Io>>,
}

#[derive(Default)]
struct Line {
    unsent: Vec<u8>,
    /// How many commands have been put in line.
    sent: u64,
    unanswered: VecDeque<oneshot::Sender<Reply>>,
    /// Wakes the job that moves the bytes, unless that has been woken.
    pump: Option<Waker>,
    /// Why it was closed.
    ended: Option<Fault>,
    on_close: Option<oneshot::Sender<()>>,
}

struct Io {
    stream: Stream,
    parser: Parser,
    sending: Vec<u8>,
    unflushed: bool,
}

impl Connection {
    /// `listener` gets the messages of a subscription.
    pub fn new(
        host: &dyn Host,
        address: &Address,
        stream: Stream,
        secure: bool,
        listener: Option<Arc<dyn Listener>>,
    ) -> Self {
        let io = Io { stream, parser: Parser::new(), sending: Vec::new(), unflushed: false };
        let wire = Arc::new(Wire {
            server: format!("Redis at {address}"),
            hint: match (secure, address) {
                (true, _) => "; if it asks for a client certificate, check tls_cert and tls_key",
                (false, Address::Tcp(..)) => {
                    "; if it needs TLS, write rediss:// in place of redis://"
                }
                (false, Address::Unix(_)) => "",
            },
            listener,
            heard: AtomicU64::new(0),
            caught_up: Notify::new(),
            line: Mutex::default(),
            io: Mutex::new(Some(io)),
        });
        let pumped = wire.clone();
        host.spawn(Box::pin(poll_fn(move |cx| pumped.pump(cx))));
        Self(wire)
    }

    /// Puts the commands in line at once, with no other between them.
    pub fn send<const N: usize>(&self, commands: [Option<&Cmd>; N]) -> [Answer; N] {
        let mut line = locked(&self.0.line);
        let answers = commands.map(|command| Answer(command.map(|command| line.enqueue(command))));
        let pump = line.pump.take();
        drop(line);
        pump.into_iter().for_each(Waker::wake);
        answers
    }

    /// Like [`send`](Self::send), but writes them before it returns, as far as the stream
    /// takes them. The caller may then leave without anything else having run.
    pub fn send_at_once<const N: usize>(&self, commands: [Option<&Cmd>; N]) -> [Answer; N] {
        let mut slot = locked(&self.0.io);
        let mut line = locked(&self.0.line);
        let answers = commands.map(|command| Answer(command.map(|command| line.enqueue(command))));
        let Some(io) = &mut *slot else { return answers };
        io.sending.append(&mut line.unsent);
        drop(line);
        let written = io.write(&mut Context::from_waker(Waker::noop()));
        let is_done = written.is_ok() && io.sending.is_empty() && !io.unflushed;
        drop(slot);
        // The pump waits for room, or meets the same failure.
        let pump = locked(&self.0.line).pump.take_if(|_| !is_done);
        pump.into_iter().for_each(Waker::wake);
        answers
    }

    pub fn ask(&self, command: &Cmd) -> impl Future<Output = Reply> + use<> {
        let [answer] = self.send([Some(command)]);
        answer.get()
    }

    /// Ends with the connection. Only the latest call counts.
    pub fn closed(&self) -> oneshot::Receiver<()> {
        let ((sender, receiver), mut line) = (oneshot::channel(), locked(&self.0.line));
        line.on_close = line.ended.is_none().then_some(sender);
        receiver
    }

    pub fn is_open(&self) -> bool {
        locked(&self.0.line).ended.is_none()
    }

    /// Returns once the server is not busy with requests that nobody waits for any more.
    /// Callers that time out and try again would otherwise bury it for good.
    pub async fn caught_up(&self) {
        while locked(&self.0.line).is_behind() {
            let news = self.0.caught_up.notified();
            if locked(&self.0.line).is_behind() {
                news.await;
            }
        }
    }

    /// How many commands have been put in line.
    pub fn sent(&self) -> u64 {
        locked(&self.0.line).sent
    }

    /// Rises whenever the server is heard from.
    pub fn heard(&self) -> u64 {
        self.0.heard.load(Relaxed)
    }

    /// Fails every request that is under way as dropped.
    pub fn close(&self, why: &str) {
        self.0.end(&mut locked(&self.0.io), self.0.fault(Cause::Dropped, why));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close("the connection was closed");
    }
}

/// The reply to come. It is nil for a command that was left out.
pub struct Answer(Option<oneshot::Receiver<Reply>>);

impl Answer {
    pub async fn get(self) -> Reply {
        let Some(reply) = self.0 else { return Ok(Value::Nil) };
        reply.await.expect("a wire answers every request before it ends")
    }
}

impl Line {
    fn is_behind(&self) -> bool {
        self.unanswered.len() >= BACKLOG && self.unanswered[0].is_closed()
    }

    fn enqueue(&mut self, command: &Cmd) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        match &self.ended {
            None => {
                command.write_packed_command(&mut self.unsent);
                self.unanswered.push_back(sender);
                self.sent += 1;
            }
            Some(fault) => drop(sender.send(Err(fault.clone()))),
        }
        receiver
    }
}

impl Wire {
    fn pump(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut slot = locked(&self.io);
        let Some(io) = &mut *slot else { return Poll::Ready(()) };
        let mut line = locked(&self.line);
        line.pump = Some(cx.waker().clone());
        io.sending.append(&mut line.unsent);
        drop(line);

        // Read even if writing failed: the server may have said why it closed.
        let written = io.write(cx);
        let fault = loop {
            match io.read(cx) {
                Ok(Some(value)) => match self.dispatch(value) {
                    Ok(()) => {}
                    Err(fault) => break fault,
                },
                Ok(None) => match written {
                    Ok(()) => return Poll::Pending,
                    Err(error) => break self.broken(&error),
                },
                Err(error) => break self.broken(&error),
            }
        };
        self.end(&mut slot, fault);
        Poll::Ready(())
    }

    fn dispatch(&self, value: Value) -> Result<(), Fault> {
        self.heard.fetch_add(1, Relaxed);
        if let Some(listener) = &self.listener
            && let Some([Value::BulkString(kind), _, Value::BulkString(message)]) =
                value.as_sequence()
            && kind == b"message"
        {
            listener.deliver(message);
            return Ok(());
        }
        let reply = match value {
            Value::ServerError(error) => {
                let words = [error.code(), error.details().unwrap_or_default()];
                Err(Fault::of_reply(&self.server, words.join(" ")))
            }
            value => Ok(value),
        };
        let mut line = locked(&self.line);
        let (was_behind, caller) = (line.is_behind(), line.unanswered.pop_front());
        let has_caught_up = was_behind && !line.is_behind();
        drop(line);
        if has_caught_up {
            self.caught_up.notify_waiters();
        }
        let Some(caller) = caller else {
            // A server that turns a connection away says why before it is asked.
            reply?;
            return Err(self.fault(Cause::Garbled, "it sent a reply that nobody asked for"));
        };
        drop(caller.send(reply));
        Ok(())
    }

    fn broken(&self, error: &io::Error) -> Fault {
        let unheard = self.heard.load(Relaxed) == 0;
        let (cause, why) = match error.kind() {
            ErrorKind::Unsupported => (Cause::Garbled, "it does not answer as Redis does".into()),
            // TLS 1.3 refuses a client only after the handshake, and so before any reply.
            ErrorKind::InvalidData if unheard => {
                (Cause::Misconfigured, format!("TLS failed: {error}"))
            }
            _ => (Cause::Dropped, format!("the connection broke: {error}")),
        };
        self.fault(cause, &(why + if unheard { self.hint } else { "" }))
    }

    fn fault(&self, cause: Cause, why: &str) -> Fault {
        Fault::new(cause, format!("{}: {why}", self.server))
    }

    fn end(&self, io: &mut Option<Io>, fault: Fault) {
        if io.take().is_some() {
            let ended = Line { ended: Some(fault.clone()), ..Line::default() };
            let Line { unanswered, pump, .. } = std::mem::replace(&mut *locked(&self.line), ended);
            unanswered.into_iter().for_each(|caller| drop(caller.send(Err(fault.clone()))));
            pump.into_iter().for_each(Waker::wake);
            self.caught_up.notify_waiters();
        }
    }
}

impl Io {
    fn write(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while !self.sending.is_empty() {
            match self.stream.as_mut().poll_write(cx, &self.sending)? {
                Poll::Pending => return Ok(()),
                Poll::Ready(0) => return Err(ErrorKind::WriteZero.into()),
                Poll::Ready(written) => drop(self.sending.drain(..written)),
            }
            self.unflushed = true;
        }
        if self.unflushed {
            self.unflushed = self.stream.as_mut().poll_flush(cx)?.is_pending();
        }
        Ok(())
    }

    /// The next value, if all of it has come.
    fn read(&mut self, cx: &mut Context<'_>) -> io::Result<Option<Value>> {
        let mut source = Source { stream: &mut self.stream, cx, failure: None };
        match (self.parser.parse_value(&mut source), source.failure) {
            (Ok(value), _) => Ok(Some(value)),
            (Err(_), Some(error)) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            // The parser's own message would quote what it read.
            (Err(_), failure) => Err(failure.unwrap_or(ErrorKind::Unsupported.into())),
        }
    }
}

/// Lets the parser, which keeps its place when a read would block, read a stream.
struct Source<'a, 'b> {
    stream: &'a mut Stream,
    cx: &'a mut Context<'b>,
    failure: Option<io::Error>,
}

impl Read for Source<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        self.failure = Some(match self.stream.as_mut().poll_read(self.cx, &mut buffer) {
            Poll::Ready(Ok(())) if !buffer.filled().is_empty() => return Ok(buffer.filled().len()),
            Poll::Ready(Ok(())) => io::Error::other("the server closed it"),
            Poll::Ready(Err(error)) => error,
            Poll::Pending => ErrorKind::WouldBlock.into(),
        });
        Err(ErrorKind::WouldBlock.into())
    }
}
