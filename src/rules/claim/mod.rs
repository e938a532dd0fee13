//! One id's presence on the nodes.
//!
//! Whatever a claim may have left in Redis is released when it is discarded, and
//! at the latest when it is dropped, so failure needs no code of its own elsewhere.

pub mod bid;
pub mod confirm;
pub mod release;
pub mod state;
pub mod terms;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::state::{ClaimState, Duty, Fact, Form};
use self::terms::{Terms, Upgrade};
use super::context::Context;
use super::janitor::Leftover;
use super::keys::Upto;
use super::member::Doubt;
use super::script::{self, Command, Script};
use super::waiters::Cue;
use super::want::Mode;
use crate::error::Result;
use crate::host::locked;

/// The longest that the janitor tries to reach a node for one claim.
const MAX_CLEAN_UP: Duration = Duration::from_secs(600);

pub struct Claim {
    pub context: Arc<Context>,
    pub terms: Terms,
    pub id: Vec<u8>,
    state: Mutex<ClaimState>,
    bids: Doubt,
}

impl Claim {
    pub fn new(context: &Arc<Context>, terms: Terms, id: Vec<u8>) -> Arc<Self> {
        let simple = terms.upgrade.is_none() && terms.token.as_ref().is_none_or(|own| *own == id);
        let form = match terms.mode {
            Mode::Shared(_) => Form::Shared,
            Mode::Exclusive if simple => Form::Simple,
            Mode::Exclusive => Form::Exclusive,
        };
        let (context, state) = (context.clone(), Mutex::new(ClaimState::new(form)));
        Arc::new(Self { context, terms, id, state, bids: Doubt::default() })
    }

    /// A claim on the same terms that no release of this one can undo, however late it arrives.
    pub fn successor(&self) -> Result<Arc<Self>> {
        let (mut terms, context) = (self.terms.clone(), &self.context);
        let Some(upgrade) = &mut terms.upgrade else {
            return Ok(Self::new(context, terms, context.new_id()?));
        };
        *upgrade = Upgrade::new(upgrade.share, context.host.random()?);
        Ok(Self::new(context, terms, self.id.clone()))
    }

    /// The terms of an upgrade of this claim's share.
    pub fn upgraded(&self, upgrade: Upgrade) -> Terms {
        let Terms { keys, label, .. } = &self.terms;
        let exclusive = Terms::new(keys.clone(), Mode::Exclusive, None, label.clone());
        Terms { upgrade: Some(upgrade), ..exclusive }
    }

    /// Notes that any node may have it, for a claim that did not bid itself.
    pub fn assume_everywhere(&self, ttl: Duration) {
        (0..self.context.settings.nodes).for_each(|node| self.record(Fact::Reached { node, ttl }));
        self.record(Fact::Granted { at: self.context.host.now() });
    }

    pub fn name(&self) -> &[u8] {
        self.terms.keys.name()
    }

    pub fn token(&self) -> &[u8] {
        self.terms.token.as_ref().unwrap_or(&self.id)
    }

    pub fn state(&self) -> ClaimState {
        *locked(&self.state)
    }

    pub fn unanswered_bids(&self) -> u32 {
        self.bids.count()
    }

    pub fn was_granted(&self) -> bool {
        self.state().granted_at.is_some()
    }

    pub fn record(&self, fact: Fact) {
        let duty = locked(&self.state).record(fact);
        match duty {
            Duty::Nothing => {}
            Duty::WakeWaiter => self.context.waiters.wake(self.terms.waiter, Cue::Check),
            Duty::CleanUp(nodes) => self.clean_up(nodes),
        }
    }

    pub fn entry(&self) -> Vec<u8> {
        self.terms.entry(&self.context.waiters.client, &self.id)
    }

    /// All of it is the string at the lock's key.
    fn is_plain(&self, state: &ClaimState) -> bool {
        state.form == Form::Simple && !self.terms.is_noted()
    }

    fn call(&self, script: &'static Script, upto: Upto) -> Command {
        let token = Some(self.token()).filter(|&token| token != self.id);
        let mark = self.terms.upgrade.as_ref().map(|upgrade| &upgrade.mark);
        let command = script.on(&self.terms.keys, upto).with("id", &self.id);
        let adopter = self.terms.adopted.then_some(&self.context.origin);
        (command.with_any("token", token).with_any("mark", mark))
            .with_any("adopter", adopter)
            .with_flag("unattended", self.terms.unattended)
    }

    /// For how much longer the lock must stay, whatever its holder does.
    fn promised(&self) -> Duration {
        let until = self.state().promised_until;
        if until.is_zero() { until } else { until.saturating_sub(self.context.host.now()) }
    }

    /// The request that removes it from the lock and the queue.
    fn undo(&self) -> Command {
        let script =
            if self.terms.upgrade.is_some() { &script::DOWNGRADE } else { &script::RELEASE };
        let command = self.call(script, Upto::Turn).with("entry", self.entry());
        command.with_span("at_least", self.promised())
    }

    /// Hands whatever may be left on those nodes to the janitor.
    fn clean_up(&self, nodes: u32) {
        for member in self.context.quorum.members.iter().filter(|it| nodes >> it.number & 1 == 1) {
            self.context.janitor.clean_up(Leftover {
                member: member.clone(),
                release: self.undo(),
                give_up: self.context.deadline() + self.state().longest_ttl.min(MAX_CLEAN_UP),
                repeats: if self.bids.exists() { 2 } else { 0 },
            });
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.record(Fact::Dropped);
    }
}
