//! The requests of a holder, to which a majority must say that it still holds.

use std::sync::Arc;
use std::time::Duration;

use redis::Value;

use super::Claim;
use super::state::{Event, Form};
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

impl Confirm {
    /// `Ok(false)` says that the claim does not hold the lock.
    pub async fn send(
        self,
        claim: &Arc<Claim>,
        deadline: Moment,
        doubt: Arc<Doubt>,
    ) -> Result<bool> {
        if let Self::Lengthen { ttl, at_least } = self {
            claim.record(Event::Lengthened { ttl: ttl.max(at_least) });
        }
        let patience = if let Self::Shorten(_) = self { Patience::Most } else { Patience::Full };
        loop {
            let before = claim.state();
            let ask = |node| {
                let (claim, doubt) = (claim.clone(), doubt.clone());
                async move {
                    Ok(claim.state().is_on(node)
                        && self.send_to(node, &claim, before.form, deadline, &doubt).await?)
                }
            };
            let held = claim.context.quorum.vote(patience, |&held| held, ask).await.verdict()?;
            // A request for the form that it had before a downgrade proves nothing.
            if held || claim.state().conversions == before.conversions {
                return Ok(held);
            }
        }
    }

    async fn send_to(
        self,
        node: usize,
        claim: &Claim,
        form: Form,
        deadline: Moment,
        doubt: &Doubt,
    ) -> Result<bool> {
        // As few keys as will do, since a migration may have split them.
        let fewest = if form == Form::Simple { Upto::Lock } else { Upto::Holders };
        // A share may have been given a note by another, whose limit is lower.
        let may_be_noted = claim.terms.is_noted() || form == Form::Shared;
        let renews_note = may_be_noted && matches!(self, Self::Lengthen { .. });
        let mut own_keys = if renews_note { Upto::Notes } else { fewest };
        let member = &claim.context.quorum.members[node];
        let mut retry = member.retry(deadline);
        loop {
            let command = self.command(claim, own_keys).with_flag("alone", form != Form::Shared);
            match member.send(&command, deadline, doubt).await {
                Ok(held) => return decode(held),
                // The lock matters more than its note.
                Err(fault) if fault.cause == Cause::Split && own_keys != fewest => {
                    own_keys = fewest
                }
                Err(fault) => retry.after(fault).await?,
            }
        }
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
