//! Connections from clients to servers. As in TCP, each keeps its order, and a cut only delays.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::executor::{Pid, about, ms, now, one_in, pick, sleep};
use crate::history;
use crate::model::resp::{self, Reply};
use crate::model::{Role, Session, host_name};
use crate::world::{World, later, world};

/// What may befall one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    SlowRequest,
    SlowReply,
    /// The connection is reset, or falls silent, before the request runs.
    LostRequest,
    /// The same, after it has run.
    LostReply,
    /// The connection is reset, and the request runs later.
    LateRequest,
    /// A proxy replies with an error, and the request runs later.
    ProxyError,
    /// It is answered, and later runs again.
    Doubled,
}

struct Request {
    /// When the server gets to it.
    due: Duration,
    /// With none, the client has closed the connection.
    bytes: Vec<u8>,
    mishap: Option<(Mishap, Duration)>,
}

#[derive(Default)]
pub struct Connection {
    pub pid: Pid,
    pub node: usize,
    /// Nothing passes any more, and neither end is told.
    pub silent: bool,
    pub closed: bool,
    pub session: Session,
    requests: VecDeque<Request>,
    /// When the last bytes in each direction arrive.
    tails: [Duration; 2],
    /// The server's count of writes after this connection's last.
    writes: u64,
    wait_ends: Option<Duration>,
    inbox: VecDeque<u8>,
    at_end: bool,
    reader: Option<Waker>,
}

const OUT: usize = 0;
const BACK: usize = 1;

impl World {
    fn arrival(&self, pid: Pid, node: usize, way: usize, sent: Duration) -> Duration {
        let latency = self.machines[node].latency;
        let jitter = Duration::from_nanos(fastrand::u64(..=latency.as_nanos() as u64 / 8));
        self.cuts.get(&(pid, node)).map_or(sent, |ends| ends[way].max(sent)) + latency + jitter
    }

    fn transit(&mut self, id: usize, way: usize, sent: Duration) -> Duration {
        let Connection { pid, node, tails, .. } = self.connections[id];
        let arrival = self.arrival(pid, node, way, sent).max(tails[way]);
        self.connections[id].tails[way] = arrival;
        arrival
    }

    fn draw_mishap(&self) -> Option<(Mishap, Duration)> {
        (!self.mishaps.is_empty() && one_in(self.odds))
            .then(|| (pick(&self.mishaps), about(1, 1500)))
    }

    fn send(&mut self, id: usize, bytes: &[u8], is_on_a_key: bool, sent: Duration) {
        let mishap = self.next_mishap.take_if(|_| is_on_a_key).or_else(|| self.draw_mishap());
        let mishap = mishap.filter(|&(mishap, _)| {
            !bytes.is_empty()
                && (is_on_a_key || !matches!(mishap, Mishap::ProxyError | Mishap::Doubled))
        });
        let connection = &mut self.connections[id];
        connection.tails[OUT] = connection.tails[OUT].max(sent);
        if let Some((mishap, span)) = mishap {
            fault!("{mishap:?} ({span:.1?}) from c{} to s{}", connection.pid, connection.node);
            connection.tails[OUT] += if mishap == Mishap::SlowRequest { span } else { ms(0) };
        }
        let request = Request { due: connection.tails[OUT], bytes: bytes.into(), mishap };
        later(request.due, move |world| world.arrive(id, request));
    }

    /// A server of limited speed takes its requests in order of arrival, whatever their connection.
    fn arrive(&mut self, id: usize, mut request: Request) {
        let connection = &mut self.connections[id];
        let machine = &mut self.machines[connection.node];
        let is_heard = !(connection.closed || connection.silent || request.bytes.is_empty());
        if let Some(speed) = machine.speed.filter(|_| is_heard) {
            let start = now().max(machine.busy_until).max(machine.frozen_until);
            machine.busy_until = start + Duration::from_secs(1) / speed;
            request.due = machine.busy_until;
            later(request.due, move |world| world.serve(id));
        }
        connection.requests.push_back(request);
        self.serve(id);
    }

    /// Runs the requests that have arrived, as far as the server can.
    fn serve(&mut self, id: usize) {
        loop {
            let connection = &mut self.connections[id];
            let thaw = self.machines[connection.node].frozen_until;
            if connection.closed || connection.silent {
                return connection.requests.clear();
            } else if thaw > now() {
                return later(thaw, move |world| world.serve(id));
            }
            let Some(request) = connection.requests.pop_front_if(|next| next.due <= now()) else {
                return;
            };
            let Some((words, _)) = resp::parse(&request.bytes) else { return self.close(id) };
            let [b"WAIT", needed, millis] = words[..] else {
                self.handle(id, &words, &request);
                continue;
            };
            let number = |word| resp::number::<u64>(word).expect("WAIT takes numbers");
            match self.wait(id, number(needed), ms(number(millis))) {
                Some(reply) => self.reply(id, &reply, now()),
                None => return self.connections[id].requests.push_front(request),
            }
        }
    }

    fn handle(&mut self, id: usize, words: &[&[u8]], request: &Request) {
        let (node, span) = (self.connections[id].node, request.mishap.map_or(ms(0), |m| m.1));
        let mishap = request.mishap.map(|(mishap, _)| mishap);
        if let Some(Mishap::LateRequest | Mishap::ProxyError | Mishap::Doubled) = mishap {
            self.run_later(id, request.bytes.clone(), now() + span);
        }
        match mishap {
            Some(Mishap::LostRequest) => return self.lose(id),
            Some(Mishap::LateRequest) => return self.close(id),
            Some(Mishap::ProxyError) => {
                let text = pick(&["ERR Connection timed out", "upstream failure"]);
                self.connections[id].session.asking = false;
                return self.reply(id, &Reply::Error(text.into()), now());
            }
            _ => {}
        }
        let (mut session, before) =
            (self.connections[id].session.clone(), self.machines[node].writes);
        let (reply, done) = self.run(node, &mut session, words);
        self.connections[id].session = session;
        if self.machines[node].writes > before {
            self.connections[id].writes = self.machines[node].writes;
        }
        match mishap {
            Some(Mishap::LostReply) => self.lose(id),
            Some(Mishap::SlowReply) => self.reply(id, &reply, done + span),
            _ => self.reply(id, &reply, done),
        }
    }

    fn run_later(&mut self, id: usize, bytes: Vec<u8>, time: Duration) {
        let (node, mut session) = (self.connections[id].node, self.connections[id].session.clone());
        let life = self.machines[node].life;
        later(time, move |world| {
            let (words, _) = resp::parse(&bytes).expect("it was parsed before");
            if world.machines[node].life == life && words[0] != b"SUBSCRIBE" {
                note!("a late request of c{} reaches s{node}", world.connections[id].pid);
                world.run(node, &mut session, &words);
            }
        });
    }

    /// The reply to `WAIT`, unless it blocks.
    fn wait(&mut self, id: usize, needed: u64, span: Duration) -> Option<Reply> {
        let Connection { node, writes, wait_ends, .. } = self.connections[id];
        let count = self.replicas(node).filter(|&r| self.machines[r].confirmed >= writes).count();
        let reply = if self.role(node) != Role::Master {
            Reply::Error("ERR WAIT cannot be used with replica instances.".into())
        } else if count as u64 >= needed || wait_ends.is_some_and(|end| end <= now()) {
            Reply::count(count)
        } else {
            if wait_ends.is_none() {
                self.connections[id].wait_ends = Some(now() + span);
                later(now() + span, move |world| world.serve(id));
            }
            self.waiting.push(id);
            return None;
        };
        self.connections[id].wait_ends = None;
        Some(reply)
    }

    pub fn resume_waiting(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort();
        waiting.dedup();
        waiting.into_iter().for_each(|id| self.serve(id));
    }

    /// Sends a subscriber a message.
    pub fn push(&mut self, id: usize, message: &Reply, time: Duration) {
        let pid = self.connections[id].pid;
        match self.draw_mishap() {
            Some((Mishap::SlowRequest | Mishap::SlowReply, span)) => {
                fault!("a message to c{pid} is {span:.1?} late");
                self.reply(id, message, time + span);
            }
            Some(_) => fault!("a message to c{pid} is lost"),
            None => self.reply(id, message, time),
        }
    }

    fn reply(&mut self, id: usize, reply: &Reply, time: Duration) {
        let mut bytes = Vec::with_capacity(64);
        reply.encode(&mut bytes);
        history::record((id, &bytes));
        self.deliver(id, bytes, time);
    }

    /// No bytes are the end of the stream.
    fn deliver(&mut self, id: usize, bytes: Vec<u8>, time: Duration) {
        later(self.transit(id, BACK, time), move |world| {
            let connection = &mut world.connections[id];
            if !connection.silent {
                connection.at_end |= bytes.is_empty();
                connection.inbox.extend(bytes);
                connection.reader.take().into_iter().for_each(Waker::wake);
            }
        });
    }

    fn lose(&mut self, id: usize) {
        if one_in(4) { self.connections[id].silent = true } else { self.close(id) }
    }

    /// The server's end closes.
    fn close(&mut self, id: usize) {
        let connection = &mut self.connections[id];
        connection.silent = false;
        if !std::mem::replace(&mut connection.closed, true) {
            let machine = &mut self.machines[connection.node];
            machine.clients -= 1;
            if connection.session.subscribed {
                let subscribers = &mut machine.server.borrow_mut().subscribers;
                subscribers.retain(|_, sessions| !(sessions.remove(&id) && sessions.is_empty()));
            }
        }
        self.deliver(id, Vec::new(), now());
    }

    pub fn close_all(&mut self, test: impl Fn(&Connection) -> bool) {
        for id in 0..self.connections.len() {
            if !self.connections[id].closed && test(&self.connections[id]) {
                self.close(id);
            }
        }
    }

    /// The client's end closes, after what it has sent.
    fn shut(&mut self, id: usize) {
        let arrival = self.transit(id, OUT, now());
        self.send(id, &[], false, arrival);
    }

    pub fn forget(&mut self, pid: Pid) {
        let open = self.connections.iter_mut().filter(|c| c.pid == pid && !c.closed);
        open.for_each(|connection| connection.silent = true);
    }

    pub fn hang_up(&mut self, pid: Pid) {
        for id in 0..self.connections.len() {
            if self.connections[id].pid == pid {
                self.shut(id);
            }
        }
    }

    fn accept(&mut self, pid: Pid, node: usize) -> io::Result<Socket> {
        let (id, machine) = (self.connections.len(), &mut self.machines[node]);
        if machine.down {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        machine.clients += 1;
        let is_full = machine.max_clients.is_some_and(|most| machine.clients > most);
        let session = Session { id, ..Session::default() };
        self.connections.push(Connection { pid, node, session, ..Connection::default() });
        if is_full {
            self.reply(id, &Reply::Error("ERR max number of clients reached".into()), now());
            self.close(id);
        }
        Ok(Socket { id, partial: Vec::new() })
    }
}

pub async fn connect(pid: Pid, host: &str) -> io::Result<Socket> {
    let (node, answered) = world(|world| {
        if world.out_of_descriptors {
            return Err(io::Error::other("too many open files"));
        }
        let named = (0..world.machines.len()).find(|&node| host_name(node) == host);
        let node = named.unwrap_or(world.proxied);
        Ok((node, world.arrival(pid, node, BACK, world.arrival(pid, node, OUT, now()))))
    })?;
    sleep(answered - now()).await;
    world(|world| world.accept(pid, node))
}

/// The client's end of a connection.
pub struct Socket {
    id: usize,
    partial: Vec<u8>,
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        world(|world| {
            let Connection { inbox, at_end, reader, .. } = &mut world.connections[self.id];
            if inbox.is_empty() && !*at_end {
                *reader = Some(context.waker().clone());
                return Poll::Pending;
            }
            // Now and then a reply comes in pieces.
            let most = if one_in(16) { fastrand::usize(1..32) } else { usize::MAX };
            let count = inbox.as_slices().0.len().min(buffer.remaining()).min(most);
            buffer.put_slice(&inbox.as_slices().0[..count]);
            inbox.drain(..count);
            Poll::Ready(Ok(()))
        })
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { id, partial } = &mut *self;
        partial.extend_from_slice(bytes);
        history::record((*id, bytes));
        world(|world| {
            let (arrival, mut used) = (world.transit(*id, OUT, now()), 0);
            while let Some((words, len)) = resp::parse(&partial[used..]) {
                let is_on_a_key = matches!(words[0], b"SET" | b"EVAL" | b"EVALSHA");
                history::count(|totals| totals.requests += u64::from(is_on_a_key));
                world.send(*id, &partial[used..][..len], is_on_a_key, arrival);
                used += len;
            }
            partial.drain(..used);
        });
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        world(|world| world.shut(self.id));
    }
}
