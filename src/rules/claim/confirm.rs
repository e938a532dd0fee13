//! The requests of a holder, to which a majority must say that it still holds.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, ready};
use redis::Value;

use super::Claim;
use super::state::{Fact, Form};
use crate::error::Result;
use crate::host::Moment;
use crate::routing::fault::Cause;
use crate::rules::keys::Upto;
use crate::rules::member::Doubt;
use crate::rules::quorum::Patience;
use crate::rules::reply::decode;
use crate::rules::script::{self, Command};
use crate::rules::want::millis;

#[derive(Clone, Copy)]
pub enum Confirm {
    Check,
    Lengthen { ttl: Duration, at_least: Duration },
    Shorten(Duration),
    RaiseFence(u64),
}

/// Has `ask` put a question to each node that the claim is on, and gives the majority's answer.
pub async fn ask_holders<F>(
    claim: &Arc<Claim>,
    patience: Patience,
    ask: impl Fn(usize, Form) -> F,
) -> Result<bool>
where
    F: Future<Output = Result<bool>> + Send + 'static,
{
    loop {
        let before = claim.state();
        let ask = |node| match before.is_on(node) {
            true => Either::Left(ask(node, before.form)),
            false => Either::Right(ready(Ok(false))),
        };
        let held = claim.context.quorum.vote(patience, |&held| held, ask).await.verdict()?;
        // A request for the form that it had before a downgrade proves nothing.
        if held || claim.state().conversions == before.conversions {
            return Ok(held);
        }
    }
}

impl Confirm {
    /// `Ok(false)` says that the claim does not hold the lock.
    pub async fn send(
        self,
        claim: &Arc<Claim>,
        deadline: Moment,
        doubt: Arc<Doubt>,
    ) -> Result<bool> {
        if let Self::Lengthen { ttl, at_least } = self {
            claim.record(Fact::Lengthened { ttl: ttl.max(at_least) });
        }
        let patience = if let Self::Shorten(_) = self { Patience::Most } else { Patience::Full };
        let ask = |node, form| {
            let (claim, doubt) = (claim.clone(), doubt.clone());
            async move { self.send_to(node, &claim, form, deadline, &doubt).await }
        };
        ask_holders(claim, patience, ask).await
    }

    async fn send_to(
        self,
        node: usize,
        claim: &Claim,
        form: Form,
        deadline: Moment,
        doubt: &Doubt,
    ) -> Result<bool> {
        let member = &claim.context.quorum.members[node];
        let (mut split, mut retry) = (false, member.retry(deadline));
        loop {
            match member.send(&self.request(claim, form, split), deadline, doubt).await {
                Ok(held) => return decode(held),
                Err(fault) if fault.cause == Cause::Split && !split => split = true,
                Err(fault) => retry.after(fault).await?,
            }
        }
    }

    /// With as few keys as will do, since a migration may have split them. Once they are
    /// known to be `split`, the lock matters more than its note.
    pub fn request(self, claim: &Claim, form: Form, split: bool) -> Command {
        let fewest = if form == Form::Simple { Upto::Lock } else { Upto::Holders };
        // A share may have been given a note by another, whose limit is lower.
        let may_be_noted = claim.terms.is_noted() || form == Form::Shared;
        let renews_note = may_be_noted && matches!(self, Self::Lengthen { .. });
        let own_keys = if renews_note && !split { Upto::Notes } else { fewest };
        self.command(claim, own_keys).with_flag("alone", form != Form::Shared)
    }

    fn command(self, claim: &Claim, own_keys: Upto) -> Command {
        let write = match self {
            Self::Check => return claim.call(&script::CHECK, own_keys),
            Self::Lengthen { ttl, at_least } => (claim.call(&script::EXTEND, own_keys))
                .with("ttl", millis(ttl))
                .with_span("at_least", at_least),
            Self::Shorten(ttl) => (claim.call(&script::SHORTEN, Upto::Turn))
                .with("ttl", millis(ttl))
                .with_span("at_least", claim.promised()),
            Self::RaiseFence(fence) => {
                claim.call(&script::RAISE_FENCE, Upto::Fence).with("fence", fence)
            }
        };
        write.replicate_if(|reply| *reply == Value::Int(1))
    }
}
