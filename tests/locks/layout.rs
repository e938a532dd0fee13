//! What a release has written to Redis, every later release must read.
//! `layout-1.txt` is a recording: never change it, only add later ones beside it.

use redlock::Kind;

use crate::*;

const RECORDING: &str = include_str!("layout-1.txt");

/// The commands that restore the recording; tabs separate their words.
fn commands() -> impl Iterator<Item = Vec<&'static str>> {
    RECORDING.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect())
}

fn recorded(command: &str, key: &str, word: usize) -> &'static str {
    commands().find(|words| words[0] == command && words[1].starts_with(key)).unwrap()[word]
}

fn restore() -> (Server, Client) {
    let (server, client) = start();
    commands().for_each(|command| server.run(command));
    (server, client)
}

#[test]
fn recorded_holds_exclude_us_and_can_be_read_extended_and_released() {
    let (server, client) = restore();
    for (name, token, kind, limit, holders) in [
        ("plain", recorded("SET", "plain", 2), Kind::Exclusive, None, 1),
        ("own", "my-token", Kind::Exclusive, None, 1),
        ("readers", recorded("ZADD", "readers", 3), Kind::Shared, None, 2),
        ("{pool}", recorded("ZADD", "{pool}", 3), Kind::Shared, Some(1), 1),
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
    let (server, client) = restore();
    let (key, fence) = (recorded("SET", "fenced:", 1), recorded("SET", "fenced:", 2));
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
    let (server, client) = restore();
    let entry = recorded("ZADD", "queued:redlock:queue", 3);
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
    let (_server, client) = restore();
    assert_eq!(client.inspect("reserved").unwrap().holders.len(), 1);
    assert_eq!(client.inspect("reserved-share").unwrap().holders.len(), 1);
    busy(take(&client, "reserved-share"));
}

#[test]
fn this_release_writes_the_recorded_keys() {
    let (server, client) = start();
    let (old, new) = (restore().0, Options::new);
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
