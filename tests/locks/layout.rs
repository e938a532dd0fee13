//! What a release has written to Redis, every later release must read.
//! Each `layout-*.txt` is a recording: never change one, only add later ones beside it.

use redlock::{HolderState, Kind};

use crate::*;

struct Recording(&'static str);

const FIRST: Recording = Recording(include_str!("layout-1.txt"));
const SECOND: Recording = Recording(include_str!("layout-2.txt"));
const THIRD: Recording = Recording(include_str!("layout-3.txt"));

impl Recording {
    /// The commands that restore it; tabs separate their words.
    fn commands(&self) -> impl Iterator<Item = Vec<&'static str>> {
        self.0.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect())
    }

    fn word(&self, command: &str, key: &str, word: usize) -> &'static str {
        let mut commands = self.commands();
        commands.find(|words| words[0] == command && words[1].starts_with(key)).unwrap()[word]
    }

    fn restore(&self) -> (Server, Client) {
        let (server, client) = start();
        self.commands().for_each(|command| server.run(command));
        (server, client)
    }
}

#[test]
fn recorded_holds_exclude_us_and_can_be_read_extended_and_released() {
    let (server, client) = FIRST.restore();
    for (name, token, kind, limit, holders) in [
        ("plain", FIRST.word("SET", "plain", 2), Kind::Exclusive, None, 1),
        ("own", "my-token", Kind::Exclusive, None, 1),
        ("readers", FIRST.word("ZADD", "readers", 3), Kind::Shared, None, 2),
        ("{pool}", FIRST.word("ZADD", "{pool}", 3), Kind::Shared, Some(1), 1),
    ] {
        busy(take(&client, name));
        let info = client.inspect(name).unwrap();
        assert_eq!((info.kind, info.limit, info.holders.len()), (kind, limit, holders), "{name}");
        let lock = client.adopt(name, token, &Options::new()).unwrap();
        lock.extend(LONG * 20).unwrap();
        lock.release().unwrap();
        assert_eq!(server.exists(name), holders > 1, "{name}");
    }
}

#[test]
fn a_recorded_fence_is_passed() {
    let (server, client) = FIRST.restore();
    let (key, fence) = (FIRST.word("SET", "fenced:", 1), FIRST.word("SET", "fenced:", 2));
    // As if the clock were behind, so that only the stored value can give the answer.
    let ahead = fence.parse::<u64>().unwrap() * 4;
    server.run(("SET", key, ahead));
    server.run(("DEL", "fenced"));
    assert_eq!(
        take_with(&client, "fenced", &Options::new().fence()).unwrap().fence(),
        Some(ahead + 1)
    );
}

#[test]
fn a_recorded_queue_is_served_in_its_order() {
    let (server, client) = FIRST.restore();
    let entry = FIRST.word("ZADD", "queued:redlock:queue", 3);
    let [_, waiter, seat, _] = entry.split(' ').collect::<Vec<_>>()[..] else { panic!("{entry}") };
    let mut connection = server.connect().unwrap();
    let mut subscription = connection.as_pubsub();
    subscription.subscribe(format!("redlock:{waiter}")).unwrap();

    assert_eq!(client.inspect("queued").unwrap().waiters, 2);
    assert!(client.force_release("queued", false).unwrap());
    assert_eq!(subscription.get_message().unwrap().get_payload::<String>().unwrap(), seat);
    assert_eq!(server.get("queued").unwrap(), format!("redlock:next:{entry}").as_bytes());
}

#[test]
fn recorded_reservations_are_read() {
    let (_server, client) = FIRST.restore();
    assert_eq!(client.inspect("reserved").unwrap().holders.len(), 1);
    assert_eq!(client.inspect("reserved-share").unwrap().holders.len(), 1);
    busy(take(&client, "reserved-share"));
}

#[test]
fn this_release_writes_the_recorded_keys() {
    let (server, client) = start();
    let (old, new) = (FIRST.restore().0, Options::new);
    let holds = [
        ("plain", new()),
        ("own", new().token("my-token")),
        ("readers", new().shared()),
        ("{pool}", new().limit(1)),
        ("fenced", new().fence()),
        ("queued", new()),
    ];
    let locks = holds.map(|(name, options)| take_with(&client, name, &options).unwrap());
    let waiter = enqueue(&client, "queued", new());
    let shape = |server: &Server| -> Vec<(String, String)> {
        let keys = server.keys().into_iter().filter(|key| !key.starts_with("reserved"));
        keys.map(|key| (server.query(("TYPE", &key)), key)).collect()
    };
    assert_eq!(shape(&server), shape(&old));
    assert_eq!(server.get("{pool}"), old.get("{pool}"));
    drop(locks);
    drop(outcome(waiter));
}

#[test]
fn recorded_labels_permits_and_upgrades_are_read() {
    let (server, client) = SECOND.restore();
    let holder = client.inspect("labelled").unwrap().holders.remove(0);
    assert_eq!((holder.label, holder.held.is_some()), (Some(b"a b%".to_vec()), true));

    let pool = client.inspect("pool").unwrap();
    assert_eq!((pool.limit, pool.permits, pool.holders.len()), (Some(5), 3, 1));
    busy(take_with(&client, "pool", &Options::new().limit(9).permits(3).flexible_limit()));
    let token = SECOND.word("ZADD", "pool:redlock:holders", 3).split_once(' ').unwrap().1;
    client.adopt("pool", token, &Options::new()).unwrap().release().unwrap();
    assert!(!server.keys().iter().any(|key| key.starts_with("pool")));

    let token = SECOND.word("SET", "upgraded", 2);
    let upgraded = client.adopt("upgraded", token, &Options::new()).unwrap();
    // Whichever release downgrades it, its note must have the limit of the share.
    let notes = server.keys().into_iter().find(|key| key.starts_with("upgraded:redlock:notes"));
    let note: Vec<String> = server.query(("ZRANGE", notes.unwrap(), 0, -1));
    assert_eq!(note[0].split(' ').nth(2), Some("4"));
    upgraded.downgrade().unwrap();
    let share = client.inspect("upgraded").unwrap();
    assert_eq!((share.kind, share.limit, share.permits), (Kind::Shared, Some(4), 2));
}

#[test]
fn a_recorded_queue_with_flags_is_shown_and_handed_the_lock() {
    let (server, client) = SECOND.restore();
    let queue = client.inspect("queued").unwrap().queue.into_iter().map(|it| (it.mode, it.label));
    assert!(queue.eq([(Kind::Exclusive, Some(b"first".to_vec())), (Kind::Shared, None)]));

    let entry = Vec::from_iter(SECOND.word("ZADD", "armed:redlock:queue", 3).split(' '));
    let mut connection = server.connect().unwrap();
    let mut subscription = connection.as_pubsub();
    subscription.subscribe(format!("redlock:{}", entry[1])).unwrap();
    assert!(client.force_release("armed", false).unwrap());
    // Release 1.1 reads the first two words.
    let message: String = subscription.get_message().unwrap().get_payload().unwrap();
    assert_eq!(message, format!("7 8 {}", entry[4]));
    assert_eq!(server.get("armed").unwrap(), entry[4].as_bytes());
}

#[test]
fn recorded_notes_tell_each_holders_state_and_process() {
    use HolderState::*;
    let (_server, client) = THIRD.restore();
    // Process 6105 adopted the first two, whose ids have other pids.
    for (name, state, pid, label, is_timed) in [
        ("adopted", Holding, 6105, Some("deploy 81"), true),
        ("stepped", Unattended, 6105, None, true),
        ("unattended", Unattended, 6112, None, true),
        ("outlasted", Holding, 6105, None, false),
        ("kept", AtLeast, 6105, None, false),
        ("reserved", Reserved, 6120, Some("next"), false),
        ("reserved-share", Reserved, 6124, None, false),
    ] {
        let [holder] = &client.inspect(name).unwrap().holders[..] else { panic!("{name}") };
        assert_eq!((holder.state, holder.pid, &*holder.host), (state, pid, "vm"), "{name}");
        assert_eq!(holder.label.as_deref(), label.map(str::as_bytes), "{name}");
        assert_eq!(holder.held.is_some(), is_timed, "{name}");
        assert_eq!(holder.permits, if name == "reserved-share" { 2 } else { 1 }, "{name}");
    }
}

#[test]
#[cfg(feature = "cli")]
fn recorded_at_least_times_outlast_a_release() {
    let (server, client) = THIRD.restore();
    let step = |name| client.adopt(name, THIRD.word("SET", name, 2), &Options::new().unattended());
    // Each key has ten minutes left. One at-least time ends five minutes before its lease, and
    // the other five minutes after.
    for (name, lease, at_least) in [("stepped", 600_000, 300_000), ("outlasted", 300_000, 600_000)]
    {
        let lock = step(name).unwrap();
        assert!((ms(lease) - LONG..=ms(lease)).contains(&lock.remaining()), "{name}");
        lock.release().unwrap();
        assert!((at_least - 60_000..=at_least + 1000).contains(&pttl(&server, name)), "{name}");
        assert_eq!(client.inspect(name).unwrap().holders[0].state, HolderState::AtLeast);
    }
    busy(take(&client, "kept"));
    assert_eq!(step("kept").unwrap_err().kind(), ErrorKind::Lost);
}

#[test]
fn a_recorded_limit_rises_once_the_lowest_has_left() {
    let (_server, client) = THIRD.restore();
    let join = || take_with(&client, "pool", &Options::new().limit(8));
    fails(join(), ErrorKind::Invalid, "a limit of 4");
    let lowest = THIRD.word("ZADD", "pool:redlock:notes", 3).strip_prefix("lowest - 0 ").unwrap();
    client.adopt("pool", lowest, &Options::new()).unwrap().release().unwrap();
    let _joined = join().unwrap();
    let pool = client.inspect("pool").unwrap();
    assert_eq!((pool.limit, pool.holders.len()), (Some(8), 3));
}

#[test]
fn recorded_tickets_tell_how_long_each_has_waited() {
    let (server, client) = THIRD.restore();
    let tickets =
        THIRD.commands().filter(|it| it[0] == "ZADD" && it[1].starts_with("queued:redlock:queue"));
    let joined = Vec::from_iter(tickets.map(|it| ms(it[2].parse::<f64>().unwrap() as u64 / 100)));
    let queue = client.inspect("queued").unwrap().queue;
    let now = Duration::from_secs(server.query::<(u64, u64)>("TIME").0);
    let shown = queue.iter().map(|it| (it.mode, it.label.as_deref()));
    assert!(shown.eq([(Kind::Exclusive, Some(&b"deploy 82"[..])), (Kind::Shared, None)]));
    for (waiter, joined) in queue.iter().zip(joined) {
        assert!(waiter.waited.unwrap().abs_diff(now.saturating_sub(joined)) < LONG, "{waiter:?}");
    }
    // An upgrade's ticket is 0, which is no time.
    let upgrade = client.inspect("upgrading").unwrap().queue.remove(0);
    assert_eq!((upgrade.mode, upgrade.pid, upgrade.waited), (Kind::Exclusive, 6149, None));
}

/// Listens as the client of the first waiter of `name`, which keeps that alive, while `act` runs.
/// Gives the waiter's entry, and the first message for it.
fn first_waiter_hears(server: &Server, name: &str, act: impl FnOnce()) -> (&'static str, String) {
    let entry = THIRD.word("ZADD", &format!("{name}:redlock:queue"), 3);
    let mut connection = server.connect().unwrap();
    let mut subscription = connection.as_pubsub();
    subscription.subscribe(format!("redlock:{}", entry.split(' ').nth(1).unwrap())).unwrap();
    act();
    (entry, subscription.get_message().unwrap().get_payload().unwrap())
}

#[test]
fn a_recorded_request_is_handed_the_lock_and_a_resting_waiter_gets_a_reservation() {
    let (server, client) = THIRD.restore();
    let free = |name| {
        first_waiter_hears(&server, name, || assert!(client.force_release(name, false).unwrap()))
    };
    let (entry, message) = free("armed");
    let id = entry.rsplit(' ').next().unwrap();
    assert_eq!(message, format!("1 2 {id}"));
    assert_eq!(server.get("armed").unwrap(), id.as_bytes());
    assert!((10_000..=30_000).contains(&pttl(&server, "armed")));

    let (entry, message) = free("queued");
    assert_eq!(message, "1");
    assert_eq!(server.get("queued").unwrap(), format!("redlock:next:{entry}").as_bytes());
}

#[test]
fn a_recorded_upgrade_stops_new_readers_and_is_woken_when_it_is_alone() {
    let (server, client) = THIRD.restore();
    let (_, message) = first_waiter_hears(&server, "upgrading", || {
        busy(take_with(&client, "upgrading", &Options::new().shared()));
        let other = THIRD.word("ZADD", "upgrading:redlock:holders", 3);
        client.adopt("upgrading", other, &Options::new()).unwrap().release().unwrap();
    });
    assert_eq!(message, "1");
    let info = client.inspect("upgrading").unwrap();
    assert_eq!((info.kind, info.holders.len(), info.waiters), (Kind::Shared, 1, 1));
}
