//! The subscription on which one server wakes one client's waiters.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::timeout;

use super::connection::{Endpoint, Task};
use super::system::now;
use crate::lock::guard;
use crate::lock::host::Moment;
use crate::lock::lobby::Lobby;

/// How long after its start a subscription may be replaced, by how it fared.
const WHILE_RUNNING: Duration = Duration::from_secs(5);
const AFTER_CLOSE: Duration = Duration::from_millis(200);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
const AFTER_REFUSAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Listener {
    task: Mutex<Option<Task<()>>>,
    not_before: Arc<Mutex<Moment>>,
}

impl Listener {
    /// Subscribes anew, unless it did so lately: the server sees no
    /// subscription, so one that seems to be running has died unnoticed.
    pub fn start(&self, endpoint: &Arc<Endpoint>, lobby: &Arc<Lobby>) {
        let started = now();
        {
            let mut not_before = guard(&self.not_before);
            if started < *not_before {
                return;
            }
            *not_before = started + WHILE_RUNNING;
        }
        let (endpoint, lobby, not_before) =
            (endpoint.clone(), lobby.clone(), self.not_before.clone());
        *guard(&self.task) = Some(Task(tokio::spawn(async move {
            let rest = listen(&endpoint, &lobby).await;
            *guard(&not_before) = started + rest;
            if rest == AFTER_CLOSE {
                lobby.resync();
            }
        })));
    }
}

async fn listen(endpoint: &Endpoint, lobby: &Lobby) -> Duration {
    let subscribe = async {
        let mut pubsub = endpoint.connect_pubsub().await.ok_or(AFTER_FAILURE)?;
        match pubsub.subscribe(lobby.channel()).await {
            Ok(()) => Ok(pubsub.into_on_message()),
            Err(error) if error.is_io_error() => Err(AFTER_FAILURE),
            Err(_) => Err(AFTER_REFUSAL),
        }
    };
    let mut messages = match timeout(endpoint.access.timeout, subscribe).await {
        Ok(Ok(messages)) => messages,
        Ok(Err(rest)) => return rest,
        Err(_) => return AFTER_FAILURE,
    };
    lobby.resync();
    while let Some(message) = messages.next().await {
        lobby.deliver(message.get_payload_bytes());
    }
    AFTER_CLOSE
}
