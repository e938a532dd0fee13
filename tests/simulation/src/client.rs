//! The library's calls, each held to what the docs promise of it.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;

use crate::ask::{Ask, FOREVER};
use crate::error::{Error, ErrorKind, Result};
use crate::executor::{self, Clock, Driver, Pid, about, ms, now, one_in, sleep};
use crate::held::Held;
use crate::history::{self, Promise};
use crate::host::locked;
use crate::ledger;
use crate::process::{Process, TIMER_SLACK};
use crate::routing::url::Config;
use crate::rules::force::{Target, force_release};
use crate::rules::hold::Hold;
use crate::rules::inspect::{Info, inspect};
use crate::rules::locker::Locker;
use crate::rules::monitor::Counters;
use crate::rules::offer::Offer;
use crate::world::world;

/// What docs/configuration.md allows an acquire for each step after its wait.
pub const GRACE: Duration = ms(250);
/// A few timers in a row may each be late.
pub const SLACK: Duration = TIMER_SLACK.saturating_mul(5);
/// In millionths. With a server's, it stays within the 1% that leases allow for.
const MAX_DRIFT: i64 = 6000;

/// What callers do when a call of theirs has succeeded.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reception {
    #[default]
    Prompt,
    Cancelling,
    /// Now and then they are slow to take the result, and may cancel instead.
    Fickle,
}

impl Reception {
    /// A call that was cancelled so ends as busy, with this message.
    pub const CANCELLED: &str = "it was cancelled as it succeeded";
}

/// A process with one client of the library.
#[derive(Clone)]
pub struct Client {
    pub pid: Pid,
    pub clock: Clock,
    host: Arc<Process>,
    locker: Arc<Locker>,
    pub reception: Rc<Cell<Reception>>,
    pub timeout: Duration,
}

impl Client {
    pub fn open(url: &str) -> Self {
        Self::open_as(url, None, fastrand::u64(..))
    }

    /// With the pid that it believes it has, and the seed of its entropy.
    pub fn open_as(url: &str, own_pid: Option<Pid>, entropy: u64) -> Self {
        let drift = if one_in(2) { fastrand::i64(-MAX_DRIFT..=MAX_DRIFT) } else { -MAX_DRIFT };
        let clock = Clock { origin: about(1000, 100_000_000), drift };
        let (pid, config) = (executor::new_process(), Config::parse(url).expect("a URL"));
        let host =
            Arc::new(Process { pid, clock, entropy: fastrand::Rng::with_seed(entropy).into() });
        let locker = Locker::open(host.clone(), &config, own_pid.unwrap_or(pid) as u32, "sim");
        let (locker, reception) = (Arc::new(locker.expect("a client")), Rc::default());
        Self { pid, clock, host, locker, reception, timeout: config.settings.timeout }
    }

    /// As from a snapshot: its memory is as it was, its connections are dead, and its entropy is new.
    pub fn restore(&self) {
        fault!("c{} is restored from a snapshot", self.pid);
        locked(&self.host.entropy).seed(fastrand::u64(..));
        world(|world| world.close_all(|connection| connection.pid == self.pid));
    }

    /// Starts a caller. It gives no output if the process is killed.
    pub fn spawn<T: 'static>(
        &self,
        caller: impl AsyncFnOnce(Self) -> T + 'static,
    ) -> LocalBoxFuture<'static, Option<T>> {
        let client = self.clone();
        executor::spawn(self.pid, async move { caller(client).await })
    }

    pub fn is_dead(&self) -> bool {
        executor::process(self.pid, |process| process.dead)
    }

    pub fn frozen_until(&self) -> Duration {
        executor::process(self.pid, |process| process.frozen_until)
    }

    pub fn freeze(&self, span: Duration) {
        fault!("c{} freezes for {span:.1?}", self.pid);
        let thaw = self.frozen_until().max(now() + span);
        executor::process(self.pid, |process| process.frozen_until = thaw);
    }

    pub fn kill(&self) {
        fault!("c{} is killed", self.pid);
        executor::kill(self.pid);
        world(|world| world.hang_up(self.pid));
    }

    /// Holds a call to its deadline, which a freeze puts off.
    pub async fn call<T>(
        &self,
        what: (&str, u64),
        limit: Duration,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (_driver, (verb, number), began) = (Driver::new(self.pid), what, now());
        let (limit, mut call) = (self.clock.true_span(limit) + SLACK, Box::pin(call));
        history::count(|totals| totals.calls += 1);
        let result = loop {
            let end = began.max(self.frozen_until()) + limit;
            if let Some(result) = executor::within(end.saturating_sub(now()), &mut call).await {
                break result;
            } else if self.frozen_until() + limit <= now() {
                fail!(Promise::Deadline, "c{} #{number} {verb} takes over {limit:.1?}", self.pid);
                sleep(FOREVER).await;
            }
        };
        let error = result.as_ref().err();
        history::record((number, error.map(|error| error.kind())));
        match error {
            Some(error) => note!("c{} #{number} {verb}: {:?}: {error}", self.pid, error.kind()),
            None => note!("c{} #{number} {verb}: done", self.pid),
        }
        let is_defect = error.is_some_and(|error| error.kind() == ErrorKind::Internal);
        ensure!(!is_defect, Promise::Answer, "c{} #{number} {verb} failed inside", self.pid);
        result
    }

    /// What a binding does with a success.
    pub async fn receive<T: 'static>(&self, offer: Offer<T>) -> Result<T> {
        let is_slow = self.reception.get() == Reception::Fickle && one_in(8);
        if is_slow {
            sleep(about(0, 5)).await;
        }
        if self.reception.get() == Reception::Cancelling || is_slow && one_in(2) {
            note!("c{} drops an offer", self.pid);
            return Err(Error::new(ErrorKind::Busy, Reception::CANCELLED));
        }
        offer.accept()
    }

    pub async fn acquire(&self, ask: &Ask) -> Result<Held> {
        let (number, began) = (history::count(|totals| totals.calls), now());
        note!("c{} #{number} acquires {ask}", self.pid);
        let holder = ask.owner.as_ref().map_or(number, |owner| {
            let mut hasher = DefaultHasher::new();
            (self.pid, owner).hash(&mut hasher);
            hasher.finish()
        });
        let taker = Rc::new(holder);
        ask.names.iter().for_each(|name| ledger::begin(name, &taker));
        let re_enters = |name: &str| ask.owner.is_some() && ledger::has(name, &taker);
        let floor = |name: &String| if re_enters(name) { 0 } else { ledger::raise_fence(name, 0) };
        let floors = Vec::from_iter(ask.names.iter().filter(|_| ask.fence).map(floor));

        let (name, options) = (ask.names[0].as_bytes(), ask.options());
        let call = Hold::acquire(&self.locker, name, ask.ttl, ask.wait, &options)?;
        let limit = self.timeout.max(ask.wait + GRACE);
        let retreat = GRACE * ask.names.len().min(2) as u32;
        let result = self.call(("acquire", number), limit + retreat, call).await;

        let took = self.clock.reading(now()) - self.clock.reading(began);
        let is_early =
            result.as_ref().is_err_and(|e| e.kind() == ErrorKind::Busy) && took < ask.wait;
        ensure!(!is_early, Promise::Answer, "#{number} is told busy before its wait has ended");
        let offer = result?;
        let in_time = took <= limit + SLACK || self.frozen_until() > began;
        ensure!(in_time, Promise::Deadline, "#{number} succeeds only after {took:.1?}");
        let hold = self.receive(offer).await?;
        history::count(|totals| totals.acquisitions += 1);

        let fence = hold.fence().unwrap_or(0);
        for (name, floor) in ask.names.iter().zip(floors) {
            let rises = fence > floor || re_enters(name);
            ensure!(rises, Promise::Fences, "#{number} has fence {fence} on {name} after {floor}");
            ledger::raise_fence(name, fence);
        }
        let held = Held::new(self, hold, ask.clone(), number, holder);
        held.believe(ask.mode);
        if let Some((at_least, left)) = ask.at_least.zip(held.remaining()) {
            // Of several names, the first were granted before the lease began.
            let sent =
                if ask.names.len() > 1 { began } else { (now() + left).saturating_sub(ask.ttl) };
            let (title, end) =
                (format!("the at-least of #{number}"), sent + at_least.mul_f64(0.98));
            for name in &ask.names {
                ledger::enter_until(name, &title, holder, ask.mode, end.saturating_sub(ms(2)));
            }
        }
        Ok(held)
    }

    /// Takes over the lock of `from`, which must be detached.
    pub async fn adopt(&self, from: &Held, renew: bool) -> Result<Held> {
        let number = history::count(|totals| totals.calls);
        note!("c{} #{number} adopts #{}", self.pid, from.number);
        let ask = Ask { renew, ..Ask::new(&from.ask.names[0], from.ask.ttl, ms(0)) };
        let call =
            Hold::adopt(&self.locker, ask.names[0].as_bytes(), from.hold.token(), &ask.options())?;
        let hold = self.receive(self.call(("adopt", number), self.timeout, call).await?).await?;
        // What the adopter now does, the first handle cannot know.
        from.belief.withdraw();
        let ask = Ask { mode: from.ask.mode, token: from.ask.token.clone(), ..ask };
        let mut held = Held::new(self, hold, ask, number, from.belief.holder);
        held.adopted = true;
        held.believe(from.belief.mode.get());
        Ok(held)
    }

    pub async fn inspect(&self, name: &str) -> Result<Info> {
        self.call(("inspect", 0), self.timeout, inspect(&self.locker, name.as_bytes())).await
    }

    /// Frees the holds of the process `pid`, which the ledger then no longer protects.
    pub async fn force_release(&self, name: &str, pid: Pid) -> Result<bool> {
        note!("c{} frees {name} from c{pid}", self.pid);
        ledger::withdraw_all(name, pid);
        let holder = Target::Holder { pid: pid as u32, host: "sim" };
        let call = force_release(&self.locker, name.as_bytes(), holder);
        self.call(("force", 0), self.timeout, call).await
    }

    pub fn counters(&self) -> Counters {
        self.locker.counters()
    }

    /// Returns when a process that is ending would exit.
    pub async fn exit(&self) {
        let _driver = Driver::new(self.pid);
        if let Some(end) = self.locker.end_of_releases() {
            end.await;
        }
        while self.locker.is_tidying() {
            sleep(ms(1)).await;
        }
    }
}
