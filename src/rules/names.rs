//! Taking all the names of an acquire, each by re-entry or by a claim.
//!
//! A caller waits for a name only while it holds none that sorts after it, which rules
//! out deadlock. Names that it does not wait for are tried together.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, FutureExt, join_all, select};

use super::acquire::Attempts;
use super::claim::terms::Terms;
use super::deadlines::Deadlines;
use super::keys::Keys;
use super::lease::handle::Handle;
use super::locker::Locker;
use super::want::{Mode, Want};
use crate::error::{ErrorKind, Outlook, Result};
use crate::host::Moment;

/// Each batch is this much larger than the last, so that a busy name wastes few requests.
const GROWTH: usize = 32;

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub locker: &'a Locker,
    pub want: &'a Want,
    pub time: Deadlines,
}

impl Names<'_> {
    /// After a failure, `handles` has what is to be given back.
    pub async fn take_all(self, handles: &mut Vec<Handle>) -> Result<()> {
        let Want { names, token, .. } = self.want;
        handles.push(self.take(&names[0], token.as_deref(), &mut true).await?);
        if names.len() == 1 { Ok(()) } else { Box::pin(self.take_the_rest(handles)).await }
    }

    async fn take_the_rest(self, handles: &mut Vec<Handle>) -> Result<()> {
        let (context, want) = (&self.locker.context, self.want);
        let token = handles[0].claim().token().to_vec();
        // The token serves as a name's id, unless another claim may have it there.
        let fresh = want.token.is_some()
            || want.owner.is_some()
            || (context.settings.nodes > 1 && want.mode == Mode::Exclusive);
        let mut needs_fresh_id = vec![fresh; want.names.len()];
        let (mut size, mut renewed) = (GROWTH, 0);
        while handles.len() < want.names.len() {
            let to_the_end = self.time.end.saturating_sub(context.host.now());
            for handle in &handles[renewed..] {
                handle.renew_for(Some(to_the_end.saturating_add(want.ttl.get())));
            }
            renewed = handles.len();

            let batch = want.names.iter().zip(&mut needs_fresh_id).skip(renewed).take(size);
            let alone = batch.len() == 1;
            let wait_until = if alone { self.time.wait_until } else { Moment::ZERO };
            let this = Self { time: Deadlines { wait_until, ..self.time }, ..self };
            let tries =
                Vec::from_iter(batch.map(|(keys, fresh)| this.take(keys, Some(&token), fresh)));
            let mut results = join_all(tries).await.into_iter();
            let Err(error) =
                results.try_for_each(|handle| handle.map(|handle| handles.push(handle)))
            else {
                size *= GROWTH;
                continue;
            };

            let beyond: Vec<Handle> = results.flatten().collect();
            let passing = error.kind() == ErrorKind::Busy || error.outlook == Outlook::Transition;
            if alone || !passing || context.host.now() >= self.time.wait_until {
                handles.extend(beyond);
                return Err(error);
            }
            let releases = join_all(beyond.iter().map(|handle| handle.release().boxed()));
            context.host.by(Deadlines::retreat(context), releases).await;
            size = 1;
        }
        Ok(())
    }

    async fn take(
        self,
        keys: &Arc<Keys>,
        token: Option<&[u8]>,
        fresh: &mut bool,
    ) -> Result<Handle> {
        let Some(owner) = &self.want.owner else { return self.claim(keys, token, fresh).await };
        let ownership = self.locker.owners.ownership(owner, keys);
        if let Some(handle) = ownership.enter(self.want)? {
            return Ok(handle);
        }
        let claim = Box::pin(self.claim(keys, token, fresh));
        match select(claim, pin!(ownership.entered(self.want))).await {
            Either::Left((Ok(handle), _)) => {
                ownership.add(&handle.lease);
                Ok(handle)
            }
            Either::Left((Err(error), _)) => ownership.enter(self.want).ok().flatten().ok_or(error),
            Either::Right((handle, _)) => Ok(handle),
        }
    }

    /// `token` is the hold's, if it already has one. `fresh` says that it must not be the id.
    async fn claim(
        self,
        keys: &Arc<Keys>,
        token: Option<&[u8]>,
        fresh: &mut bool,
    ) -> Result<Handle> {
        let (context, want) = (&self.locker.context, self.want);
        let id = match token {
            Some(token) if !*fresh => token.to_vec(),
            _ => context.new_id()?,
        };
        let token = token.filter(|_| want.mode == Mode::Exclusive);
        let terms = Terms {
            // A caller that dies while it awaits a later name has not earned the earlier ones.
            at_least: if want.names.len() == 1 { want.at_least } else { Duration::ZERO },
            promises: !want.at_least.is_zero(),
            fence: want.fence,
            unattended: want.unattended,
            ..Terms::new(keys.clone(), want.mode, token, want.label.clone())
        };
        let ttl = || Ok(want.ttl);
        let mut attempts = Attempts::new(context, keys, terms, id, &ttl, self.time);
        let grant = attempts.run().await;
        *fresh = *fresh || !attempts.left_no_trace();
        grant.map(Handle::new)
    }
}
