//! Making a share exclusive, and an exclusive hold a share, with no gap.
//!
//! An upgrade is a claim of its own, with the hold's id. It bids and waits as any does,
//! and its release is the downgrade. So one that fails is undone as any claim is.

use std::sync::Arc;

use super::handle::Handle;
use crate::error::{Error, ErrorKind, Outlook, Result, quoted};
use crate::rules::acquire::{Attempts, Grant};
use crate::rules::claim::Claim;
use crate::rules::claim::confirm::Confirm;
use crate::rules::claim::release::release;
use crate::rules::claim::state::{Fact, Form};
use crate::rules::claim::terms::{Terms, Upgrade};
use crate::rules::deadlines::Deadlines;
use crate::rules::want::{Mode, Share, Ttl};

/// `None` says that it is exclusive already. Dropping the grant undoes the upgrade.
pub async fn bid_for_upgrade(handle: &Handle, time: Deadlines) -> Result<Option<Grant>> {
    let (lease, claim) = (&handle.lease, handle.claim());
    let context = &claim.context;
    handle.remaining()?;
    let Mode::Shared(share) = handle.mode() else { return Ok(None) };

    let ttl = || Ok(Ttl::nearest(handle.remaining()?, &context.settings));
    let fence = handle.fence() > 0;
    let terms = Terms { fence, ..claim.upgraded(Upgrade::new(share, context.host.random()?)) };
    let (keys, id) = (&claim.terms.keys, claim.id.clone());
    let mut attempts = Attempts::new(context, keys, terms, id, &ttl, time);
    // Any other error says that the share stays, so it gives way if that has ended meanwhile.
    let fail = |error: Error| {
        let answer = if error.kind() == ErrorKind::Lost { Ok(false) } else { Err(error) };
        lease.settle(answer, |_| {}).map(|()| None)
    };
    let grant = match attempts.run().await {
        Ok(grant) => grant,
        Err(error) => return fail(error),
    };
    if fence && context.settings.nodes > 1 {
        let raise = Confirm::RaiseFence(grant.fence);
        match raise.send(&grant.claim, time.request(context), Arc::default()).await {
            Ok(true) => {}
            Ok(false) => {
                let why =
                    format!("too few nodes kept the upgrade of lock {}", quoted(claim.name()));
                return fail(Error::unavailable(Outlook::Outage, why));
            }
            Err(error) => return fail(error),
        }
    }
    Ok(Some(grant))
}

/// From now on the handle counts as exclusive.
pub fn take_upgrade(handle: &Handle, grant: Grant) -> Result<()> {
    let claim = handle.claim();
    handle.lease.update(|state, now| {
        handle.remaining_in(state, now)?;
        // Another handle of the lease may have been quicker.
        if state.mode != Mode::Exclusive {
            // The nodes that upgraded it need not be those that last extended it.
            if claim.context.settings.nodes > 1 {
                state.cut(grant.valid_until);
            }
            grant.claim.record(Fact::Kept(true));
            claim.record(Fact::Converted(Form::Exclusive));
            (state.mode, state.upgrade) = (Mode::Exclusive, Some(grant.claim));
            state.fence = grant.fence;
        }
        handle.remaining_in(state, now).map(drop)
    })
}

pub async fn downgrade(handle: &Handle) -> Result<()> {
    let (lease, claim) = (&handle.lease, handle.claim());
    let refuse =
        |why| Error::invalid(format!("lock {} cannot be shared: {why}", quoted(claim.name())));
    let upgrade = lease.update(|state, now| {
        handle.remaining_in(state, now)?;
        if state.mode != Mode::Exclusive {
            return Ok(None);
        } else if claim.token() != claim.id {
            return Err(refuse("it has a token of the caller's"));
        } else if state.has_others_than(handle.number) {
            return Err(refuse("its owner has re-entered it, and relies on holding it alone"));
        }
        let upgrade = state.upgrade.take().unwrap_or_else(|| {
            // It was exclusive from the start, which is an upgrade that left no mark.
            let terms = claim.upgraded(Upgrade::new(Share::READER, 0));
            let upgrade = Claim::new(&claim.context, terms, claim.id.clone());
            upgrade.assume_everywhere(state.ttl.get());
            upgrade
        });
        // Before it is sent, since it may run without our hearing of it.
        state.mode =
            Mode::Shared(upgrade.terms.upgrade.as_ref().map_or(Share::READER, |it| it.share));
        claim.record(Fact::Converted(Form::Shared));
        Ok(Some(upgrade))
    })?;
    let Some(upgrade) = upgrade else { return Ok(()) };
    lease.settle(release(&upgrade, claim.context.deadline(), None, None).await, |_| {})
}
