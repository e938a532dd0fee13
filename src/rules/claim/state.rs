//! What is known of a claim, and the one function that changes it. It does no I/O.

use std::time::Duration;

use crate::host::Moment;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimPhase {
    /// It waits or holds, and is cleaned up if it is dropped.
    Open,
    /// The nodes are voting on a bid.
    Voting,
    /// The lock is to outlive it.
    Kept,
    /// A release has begun.
    Leaving,
    /// The janitor has whatever it left.
    Discarded,
}

/// What shows in Redis that a claim holds its lock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The lock's own key is enough.
    Simple,
    Exclusive,
    Shared,
}

pub enum Fact {
    VoteOpened,
    VoteClosed,
    /// A request that may leave it on `node` for `ttl` is about to go, or has ended.
    Reached {
        node: usize,
        ttl: Duration,
    },
    /// Nothing of it is on `node`, or on its way there.
    Cleared {
        node: usize,
    },
    /// Some node has granted it, though perhaps too few.
    Granted {
        at: Moment,
    },
    /// Whether it may be in a queue, or others may be behind it.
    Crowded(bool),
    Lengthened {
        ttl: Duration,
    },
    /// A release is to leave the lock in place until then.
    Promised {
        until: Moment,
    },
    Converted(Form),
    Kept(bool),
    Leaving,
    Dropped,
}

/// What the claim must do after a fact.
#[derive(Debug, PartialEq)]
pub enum Duty {
    Nothing,
    /// A grant came after its vote was lost, so its waiter must give it back.
    WakeWaiter,
    /// These nodes, one bit each, go to the janitor.
    CleanUp(u32),
}

#[derive(Clone, Copy)]
pub struct ClaimState {
    pub phase: ClaimPhase,
    pub form: Form,
    pub conversions: u32,
    /// The nodes on which something may be left, one bit each.
    pub nodes: u32,
    pub crowded: bool,
    pub granted_at: Option<Moment>,
    pub promised_until: Moment,
    pub longest_ttl: Duration,
}

impl ClaimState {
    pub fn new(form: Form) -> Self {
        Self {
            phase: ClaimPhase::Open,
            form,
            conversions: 0,
            nodes: 0,
            crowded: false,
            granted_at: None,
            promised_until: Moment::ZERO,
            longest_ttl: Duration::ZERO,
        }
    }

    pub fn is_on(&self, node: usize) -> bool {
        self.nodes >> node & 1 == 1
    }

    pub fn record(&mut self, fact: Fact) -> Duty {
        use ClaimPhase::*;
        match (fact, self.phase) {
            (Fact::VoteOpened, Open) => self.phase = Voting,
            (Fact::VoteClosed, Voting) | (Fact::Kept(false), Kept) => self.phase = Open,
            (Fact::Kept(true), Open) => self.phase = Kept,
            (Fact::Leaving, Open | Voting | Kept) => self.phase = Leaving,
            (Fact::Dropped, Open | Voting | Leaving) => {
                self.phase = Discarded;
                return Duty::CleanUp(self.nodes);
            }
            (Fact::Reached { node, ttl }, phase) => {
                (self.nodes, self.longest_ttl) =
                    (self.nodes | 1 << node, self.longest_ttl.max(ttl));
                // A release may have overtaken the request.
                if matches!(phase, Leaving | Discarded) {
                    return Duty::CleanUp(1 << node);
                }
            }
            (Fact::Cleared { node }, _) => self.nodes &= !(1 << node),
            (Fact::Granted { at }, phase) => {
                self.granted_at.get_or_insert(at);
                if phase == Open {
                    return Duty::WakeWaiter;
                }
            }
            (Fact::Crowded(crowded), _) => self.crowded = crowded,
            (Fact::Lengthened { ttl }, _) => self.longest_ttl = self.longest_ttl.max(ttl),
            (Fact::Promised { until }, _) => self.promised_until = self.promised_until.max(until),
            (Fact::Converted(form), _) => {
                (self.form, self.conversions) = (form, self.conversions.wrapping_add(1));
            }
            (
                Fact::VoteOpened | Fact::VoteClosed | Fact::Kept(_) | Fact::Leaving | Fact::Dropped,
                _,
            ) => {}
        }
        Duty::Nothing
    }
}

#[cfg(test)]
mod tests {
    use super::Fact::*;
    use super::*;

    fn reached(node: usize) -> Fact {
        Reached { node, ttl: Duration::from_secs(1) }
    }

    /// The duty that the last fact brings.
    fn after(facts: impl IntoIterator<Item = Fact>) -> Duty {
        let mut state = ClaimState::new(Form::Simple);
        facts.into_iter().map(|fact| state.record(fact)).fold(Duty::Nothing, |_, duty| duty)
    }

    #[test]
    fn a_dropped_claim_is_cleaned_up_once_wherever_it_may_be() {
        let bids = || [VoteOpened, reached(0), reached(1), reached(2), Cleared { node: 1 }];
        assert_eq!(after(bids().into_iter().chain([Dropped])), Duty::CleanUp(0b101));
        assert_eq!(after(bids().into_iter().chain([Dropped, Dropped])), Duty::Nothing);
    }

    #[test]
    fn a_kept_claim_is_left_alone_until_it_is_released() {
        assert_eq!(after([reached(0), Kept(true), Dropped]), Duty::Nothing);
        assert_eq!(after([reached(0), Kept(true), Kept(false), Dropped]), Duty::CleanUp(1));
        assert_eq!(after([reached(0), Kept(true), Leaving, Kept(true), Dropped]), Duty::CleanUp(1));
    }

    #[test]
    fn a_bid_that_ends_after_the_release_is_cleaned_up() {
        assert_eq!(after([reached(2), Leaving, Cleared { node: 2 }, reached(2)]), Duty::CleanUp(4));
    }

    #[test]
    fn only_a_grant_after_the_vote_wakes_the_waiter() {
        let granted = || Granted { at: Moment::ZERO };
        assert_eq!(after([VoteOpened, granted()]), Duty::Nothing);
        assert_eq!(after([VoteOpened, VoteClosed, granted()]), Duty::WakeWaiter);
        assert_eq!(after([VoteOpened, VoteClosed, Leaving, granted()]), Duty::Nothing);
    }
}
