//! A handle's release: waiting for Redis's answer, or with `release=background` only until
//! the request is sent.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, FutureExt, select};

use super::handle::Handle;
use super::report_loss;
use super::state::LeasePhase;
use crate::error::Result;
use crate::host::Moment;
use crate::rules::acquire::GONE;
use crate::rules::claim::Claim;
use crate::rules::claim::release::{Departure, release};

impl Handle {
    pub async fn release(&self) -> Result<()> {
        let (lease, claim) = (&self.lease, self.claim());
        let (mut began, mut was_held) = (Moment::ZERO, false);
        let must_ask = lease.update(|state, now| {
            (began, was_held) = (now, state.is_held());
            let last = state.leave(self.number);
            match &mut state.phase {
                LeasePhase::Held if last => state.phase = LeasePhase::Releasing { tries: 1 },
                LeasePhase::Releasing { tries } => *tries += 1,
                LeasePhase::Lost { .. } => {}
                LeasePhase::Held | LeasePhase::Released => return false,
            }
            last && !state.is_kept()
        });
        let settings = &claim.context.settings;
        let answer = if !must_ask {
            Ok(true)
        } else if settings.background_release {
            send_off(claim, began, was_held).await;
            Ok(true)
        } else {
            release(claim, began + settings.timeout, None, None).await
        };
        lease.update(|state, now| {
            match (&state.phase, answer) {
                (LeasePhase::Releasing { tries: 1 }, Ok(false)) => {
                    state.phase = LeasePhase::Held;
                    lease.lose(state, now, GONE);
                }
                // After another try, "not held" means that one of them worked.
                (LeasePhase::Releasing { .. }, Ok(_)) if must_ask => {
                    state.phase = LeasePhase::Released
                }
                (LeasePhase::Releasing { .. }, Err(error)) => return Err(error),
                _ => {}
            }
            match &state.phase {
                LeasePhase::Lost { error, .. } => Err(error.clone()),
                _ => Ok(()),
            }
        })
    }
}

/// Starts a release, and leaves it to the host once it is sent. Only the monitor hears
/// how it ends.
async fn send_off(claim: &Arc<Claim>, began: Moment, was_held: bool) {
    let context = &claim.context;
    let (deadline, departure) = (began + context.settings.timeout, Departure::of(claim));
    let slot = claim.terms.keys.slot;
    let (claim, sending) = (claim.clone(), departure.clone());
    let job = Box::pin(async move {
        let answer = release(&claim, deadline, None, Some(sending)).await;
        if matches!(claim.context.monitor.count(answer), Ok(false)) && was_held {
            report_loss(&claim, began, GONE);
        }
    });
    if let Either::Right(((), job)) = select(job, pin!(departure.done())).await {
        // Only now: nobody may wait for a release that its caller has yet to drive.
        let under_way = context.releases.begin(slot);
        context.host.finish_before_exit(Box::pin(job.map(|()| drop(under_way))), deadline);
    }
}
