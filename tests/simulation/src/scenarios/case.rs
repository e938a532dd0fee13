//! One way in which one sort of hold gains validity, in steps between which faults may strike.
//!
//! In the end a rival takes the names as soon as Redis lets it, and the ledger judges.

use std::time::Duration;

use futures_util::future::{LocalBoxFuture, join};

use super::*;
use crate::executor::within;
use crate::ledger::Mode;

pub const TTL: Duration = ms(12_000);
/// A freeze or a cut of this length outlasts the case.
pub const FOR_GOOD: Duration = ms(40_000);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Acquire,
    /// It waits, and another client releases.
    HandOver,
    /// It waits, and another caller of its own client releases.
    HandOverAtHome,
    /// It joined behind a waiter that has left, so its joining is its only request.
    HandOverOnJoining,
    Adoption,
    Upgrade,
    Renewal,
    Extension,
    ReEntry,
}

impl Way {
    #[rustfmt::skip]
    const ALL: &[Self] = {
        use Way::*;
        &[
            Acquire, HandOver, HandOverAtHome, HandOverOnJoining, Adoption, Upgrade,
            Renewal, Extension, ReEntry,
        ]
    };

    /// It only adds time to what the holder has.
    pub fn lengthens(self) -> bool {
        matches!(self, Self::Renewal | Self::Extension | Self::ReEntry)
    }
}

/// Otherwise a fault would strike a request that is only told NOSCRIPT.
async fn load_scripts(client: &Client) {
    let first = must(client.acquire(&Ask { mode: Mode::Shared, ..Ask::new("d", TTL, TTL) })).await;
    first.detach();
    let held = must(client.adopt(&first, false)).await;
    must(held.extend(TTL)).await;
    must(held.upgrade(TTL)).await;
    must(held.release()).await;
}

pub struct Case {
    pub way: Way,
    pub ask: Ask,
    pub holder: Client,
    pub rival: Client,
    /// Whoever hands the lock over, or detaches it.
    giver: Client,
    /// The hold that the way starts from, and then the one that it gave, if that is another.
    pub holds: Vec<Held>,
    pub rivals_holds: Vec<Held>,
    waiter: Option<LocalBoxFuture<'static, Option<Result<Held>>>>,
}

impl Case {
    /// 45 seeds in a row give each way with each sort of hold.
    pub fn new(deployment: &Deployment) -> Self {
        let (way, plain) = (in_turn(Way::ALL), Ask::new("a", TTL, ms(0)));
        let mut ask = in_turn(&[
            plain.clone(),
            Ask { fence: true, ..plain.clone() },
            Ask { token: Some("1".into()), ..plain.clone() },
            Ask { mode: Mode::Shared, ..plain.clone() },
            Ask { names: vec!["a".into(), "b".into()], ..plain.clone() },
        ]);
        match way {
            Way::Acquire | Way::Extension => {}
            Way::HandOver | Way::HandOverAtHome | Way::HandOverOnJoining => ask.wait = ms(1500),
            Way::Adoption => ask.names = plain.names,
            Way::Upgrade => ask = Ask { mode: Mode::Shared, fence: ask.fence, ..plain },
            Way::Renewal => ask.renew = true,
            Way::ReEntry => ask.owner = Some("me".into()),
        }
        note!("the case is {way:?} of {ask}");
        let [holder, rival, other] = [(); 3].map(|()| deployment.client());
        let is_given = matches!(way, Way::HandOver | Way::HandOverOnJoining | Way::Adoption);
        let giver = if is_given { &other } else { &holder };
        let (giver, holds, rivals_holds) = (giver.clone(), Vec::new(), Vec::new());
        Self { way, ask, holder, rival, giver, holds, rivals_holds, waiter: None }
    }

    /// Returns just before the request that gives validity is sent.
    pub async fn prepare(mut self) -> Self {
        subscribe(&self.holder, &self.rival).await;
        load_scripts(&self.rival).await;
        let ask = self.ask.clone();
        match self.way {
            Way::Acquire => {}
            Way::HandOver | Way::HandOverAtHome | Way::HandOverOnJoining => {
                let brief = Ask { ttl: TTL / 4, mode: Mode::Exclusive, ..ask.clone() };
                self.holds.push(must(self.giver.acquire(&brief)).await);
                if self.way == Way::HandOverOnJoining {
                    let ahead = Ask::new("a", TTL, ms(15));
                    drop(self.rival.spawn(async move |it| it.acquire(&ahead).await));
                    sleep(ms(8)).await;
                }
                self.waiter = Some(self.holder.spawn(async move |it| it.acquire(&ask).await));
                sleep(ms(20)).await;
            }
            _ => {
                self.holds.push(must(self.giver.acquire(&ask)).await);
                // A renewal is due within the next 300 ms.
                sleep(TTL / 3 - ms(300)).await;
            }
        }
        self
    }

    /// Says whether the holder was told that it succeeded.
    pub async fn gain(&mut self) -> bool {
        let new = match (self.way, &self.holds[..]) {
            (Way::HandOver | Way::HandOverAtHome | Way::HandOverOnJoining, [first]) => {
                let waiter = self.waiter.take().expect("it was prepared");
                join(first.release(), waiter).await.1.expect("nobody is killed")
            }
            (Way::Adoption, [first]) => {
                // Even if this fails, the master may have an expiry that nobody else has.
                let _ = first.extend(TTL).await;
                first.detach();
                self.holder.adopt(first, false).await
            }
            (Way::Upgrade, [first]) => return first.upgrade(ms(0)).await.is_ok(),
            (Way::Extension, [first]) => return first.extend(TTL).await.is_ok(),
            (Way::Renewal, [first]) => {
                let renewal = async {
                    while first.remaining().is_none_or(|left| left < TTL * 3 / 4) {
                        sleep(ms(20)).await;
                    }
                };
                return within(ms(2000), renewal).await.is_some();
            }
            _ => self.holder.acquire(&self.ask).await,
        };
        new.map(|held| self.holds.push(held)).is_ok()
    }

    pub fn expect(&self, gained: bool, expected: bool) {
        let Self { way, ask, .. } = self;
        let outcome = if gained { "succeeds" } else { "fails" };
        ensure!(gained == expected, Promise::Answer, "{way:?} of {ask} {outcome}");
    }

    pub async fn must_gain(&mut self) {
        let gained = self.gain().await;
        self.expect(gained, true);
    }

    /// What the rival has yet to take. It has the holder's token, if that is a caller's own.
    fn rivals_asks(&self, wait: Duration) -> Vec<Ask> {
        // Only a reader can tell an upgrade from the share that it was.
        let mode = if self.way == Way::Upgrade { Mode::Shared } else { Mode::Exclusive };
        let Ask { names, fence, token, .. } = &self.ask;
        let has = |name: &String| self.rivals_holds.iter().any(|held| held.ask.names[0] == *name);
        let ask = |name: &String| Ask {
            mode,
            fence: *fence,
            token: token.clone(),
            ..Ask::new(name, TTL, wait)
        };
        names.iter().filter(|name| !has(name)).map(ask).collect()
    }

    /// The rival tries each name once.
    pub async fn intrude(&mut self) {
        for ask in self.rivals_asks(ms(0)) {
            self.rivals_holds.extend(self.rival.acquire(&ask).await);
        }
    }

    /// The holder freezes. The rival tries at once, and waits from just before the lease ends.
    pub async fn contend(&mut self) {
        self.holder.freeze(FOR_GOOD);
        self.intrude().await;
        let left = self.holds.iter().filter_map(Held::remaining).max().unwrap_or_default();
        sleep(left.saturating_sub(ms(300))).await;
        for ask in self.rivals_asks(FOR_GOOD) {
            // A restart guard may last two seconds longer than it is set to.
            let taking = in_time(TTL + ms(3000), "the rival's wait", self.rival.acquire(&ask));
            self.rivals_holds.push(must(taking).await);
        }
    }
}
