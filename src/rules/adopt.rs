//! Taking over a lock by its name and token.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode;

use super::acquire::Grant;
use super::claim::Claim;
use super::claim::state::{Fact, Form};
use super::claim::terms::{Terms, Upgrade};
use super::context::Context;
use super::keys::{Keys, Upto};
use super::member::Doubt;
use super::offer::Offer;
use super::quorum::Patience;
use super::reply::{Fields, outcome, unexpected};
use super::script;
use super::want::{Mode, Share, Ttl, millis, validity};
use crate::error::{Error, Result};
use crate::host::Moment;
use crate::routing::settings::MAX_TTL;

/// Redis knows only the time left, so renewals ask for that, but no less than this.
const MIN_RENEWAL: Duration = Duration::from_secs(1);

/// The hold that one node has for a token.
struct Found {
    id: Vec<u8>,
    left: Duration,
    /// For how long a release must leave it in place.
    at_least: Duration,
    shared: bool,
    share: Share,
    label: Option<Vec<u8>>,
    mark: Option<Vec<u8>>,
}

impl Found {
    fn read(reply: &Fields) -> Result<Option<Self>> {
        match reply.outcome() {
            "found" => Ok(Some(Self {
                id: reply.get("id")?,
                left: Duration::from_millis(reply.get("left")?),
                at_least: Duration::from_millis(reply.get("at_least")?),
                shared: reply.get("shared")?,
                share: Share {
                    limit: reply.get("limit")?,
                    permits: reply.get("permits")?,
                    flexible: false,
                },
                label: reply.get("label")?,
                mark: reply.get("mark")?,
            })),
            "gone" => Ok(None),
            "barred" => Err(Error::restarted(reply.get("left")?)),
            _ => Err(unexpected()),
        }
    }

    /// The hold on which a majority agrees, for as long as they all have it. It is
    /// exclusive only if that many say so: an upgrade may not have reached them all.
    fn agreed(mut all: Vec<Self>, majority: usize) -> Option<Self> {
        all.sort_unstable_by(|a, b| (&a.id, b.left).cmp(&(&b.id, a.left)));
        let same = all.chunk_by(|a, b| a.id == b.id).find(|same| same.len() >= majority)?;
        let exclusive = same.iter().filter(|found| !found.shared).nth(majority - 1);
        let model = exclusive.or(same.iter().find(|found| found.shared))?;
        let (id, label, mark) = (model.id.clone(), model.label.clone(), model.mark.clone());
        Some(Self {
            id,
            label,
            mark,
            left: exclusive.unwrap_or(&same[majority - 1]).left,
            ..*model
        })
    }

    /// `sent` is when it was asked for.
    fn claim(
        self,
        context: &Arc<Context>,
        keys: Arc<Keys>,
        token: &[u8],
        unattended: bool,
        sent: Moment,
    ) -> Result<(Grant, Option<Arc<Claim>>)> {
        let Self { id, left, at_least, shared, share, label, mark } = self;
        let settings = &context.settings;
        let valid_until = sent + validity(left.min(settings.restart_guard.unwrap_or(left)));
        if valid_until <= context.host.now() {
            return Err(lost(&keys));
        }

        let mode = if shared { Mode::Shared(share) } else { Mode::Exclusive };
        let label = label.map(|label| percent_decode(&label).collect());
        let terms =
            Terms { adopted: true, unattended, ..Terms::new(keys, mode, Some(token), label) };
        let claim = Claim::new(context, terms, id);
        if !at_least.is_zero() {
            claim.record(Fact::Promised { until: context.host.now() + at_least });
        }
        let ttl = Ttl::nearest(left.max(MIN_RENEWAL), settings);
        // Those that were slow to answer may have it too.
        claim.assume_everywhere(ttl.get());
        let upgrade = mark.map(|mark| {
            claim.record(Fact::Converted(Form::Exclusive));
            let upgrade =
                Claim::new(context, claim.upgraded(Upgrade { share, mark }), claim.id.clone());
            upgrade.assume_everywhere(ttl.get());
            upgrade.record(Fact::Kept(true));
            upgrade
        });
        Ok((Grant { claim, ttl, valid_until, fence: 0 }, upgrade))
    }
}

/// The hold, and its upgrade if it has one.
pub async fn adopt(
    context: &Arc<Context>,
    keys: &Arc<Keys>,
    token: Vec<u8>,
    unattended: bool,
) -> Result<Offer<(Grant, Option<Arc<Claim>>)>> {
    let deadline = context.deadline_after_releases(keys).await;
    context.quorum.survey(deadline).await?;
    let command = (script::ADOPT.on(keys, Upto::Notes))
        .with("id", context.new_id()?)
        .with("token", &token)
        .with("adopter", &context.origin)
        .with_flag("unattended", unattended)
        .with("longest", millis(MAX_TTL))
        .with_any("guard", context.restart_guard())
        .replicate_if(|reply| outcome(reply) == "found");
    let ask = |node| {
        let (quorum, command) = (context.quorum.clone(), command.clone());
        async move {
            quorum.admit(node, deadline).await?;
            let reply = quorum.members[node].ask(&command, deadline, &Doubt::default()).await?;
            Found::read(&Fields::new(reply)?)
        }
    };
    let sent = context.host.now();
    let votes = context.quorum.vote(Patience::Most, Option::is_some, ask).await;
    votes.verdict()?;

    let majority = votes.majority();
    let found = Found::agreed(votes.answers.into_iter().flatten().collect(), majority);
    let found = found.ok_or_else(|| lost(keys))?;
    let (context, keys) = (context.clone(), keys.clone());
    // A claim releases its lock when it is dropped, so there is none until the caller has it.
    Ok(Offer::new(move || found.claim(&context, keys, &token, unattended, sent)))
}

fn lost(keys: &Keys) -> Error {
    Error::lost(keys.name(), "it has expired, or another token holds it")
}
