//! Fences rise with each holder.

use crate::*;

fn next_fence(client: &Client, options: Options) -> u64 {
    take_with(client, "a", &options.fence()).unwrap().fence().unwrap()
}

#[test]
fn fences_rise_across_kinds_expiry_of_their_key_and_an_empty_restart() {
    let (server, client) = start();
    assert_eq!(take(&client, "a").unwrap().fence(), None);
    let mut fences: Vec<u64> = (0..20).map(|_| next_fence(&client, Options::new())).collect();
    fences.push(next_fence(&client, Options::new().shared()));
    let [key] = &server.keys()[..] else { panic!("only the fence is left") };
    assert!((1..=60_001).contains(&pttl(&server, key)));
    server.run(("DEL", key));
    fences.push(next_fence(&client, Options::new()));
    server.restart();
    fences.push(next_fence(&client, Options::new()));
    assert!(fences.is_sorted_by(|a, b| a < b), "{fences:?}");
}

#[test]
fn fences_rise_by_one_while_the_clock_is_behind_and_reach_every_name() {
    let (server, client) = start();
    let ahead = next_fence(&client, Options::new()) + 3_600_000_001;
    server.run(("SET", &server.keys()[0], ahead));
    assert_eq!(next_fence(&client, Options::new()), ahead + 1);
    assert_eq!(next_fence(&client, Options::new().also("b")), ahead + 2);
    assert_eq!(take_with(&client, "b", &Options::new().fence()).unwrap().fence(), Some(ahead + 3));
    assert!(
        server.keys().iter().all(|key| pttl(&server, key) > 3_500_000),
        "kept until the clock passes it"
    );
}

#[test]
fn the_fences_of_many_names_all_expire() {
    let (server, client) = start();
    for name in 0..2000 {
        take_with(&client, &name.to_string(), &Options::new().fence()).unwrap().release().unwrap();
    }
    let keys = server.keys();
    assert_eq!(keys.len(), 2000);
    assert!(keys.iter().all(|key| (1..=60_001).contains(&pttl(&server, key))));
}

#[test]
fn a_server_without_time_refuses_a_fence_and_keeps_no_lock() {
    let server = Server::start();
    server.run(("ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all", "-time"));
    let client = open(format!("redis://app:pw@{}", server.address()));
    fails(take_with(&client, "a", &Options::new().fence()), ErrorKind::Unavailable, "denies");
    assert!(server.keys().is_empty());
}
