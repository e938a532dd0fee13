//! What a release has written to Redis, every later release must read.
//! Each `layout-*.txt` is a recording: never change one, only add later ones beside it.

use redlock::Kind;

use crate::*;

struct Recording(&'static str);

const FIRST: Recording = Recording(include_str!("layout-1.txt"));
const SECOND: Recording = Recording(include_str!("layout-2.txt"));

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
