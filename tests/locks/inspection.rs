//! Inspect, list and forced release.

use crate::*;

#[test]
fn forcing_one_holder_out_spares_the_others() {
    let (server, client) = start();
    let mine = take_with(&client, "a", &Options::new().limit(9).permits(2)).unwrap();
    let holders = server.keys().into_iter().find(|key| key.contains(":holders:")).unwrap();
    server.run(("ZADD", holders, 60_000, "redlock:0a:7@elsewhere"));
    let host = gethostname::gethostname().into_string().unwrap();
    assert!(!client.force_release_holder("a", 7, &host).unwrap());
    assert_eq!(client.inspect("a").unwrap().permits, 3);
    assert!(client.force_release_holder("a", std::process::id(), &host).unwrap());
    fails(mine.check(), ErrorKind::Lost, "no longer has its token");
    assert_eq!(client.inspect("a").unwrap().permits, 1);
    assert!(client.force_release_holder("a", 7, "Elsewhere").unwrap());
    assert!(server.keys().is_empty());
}
