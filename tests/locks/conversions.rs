//! Upgrading a share, and downgrading an exclusive hold.

use redlock::ErrorKind::Lost;

use crate::*;

#[test]
fn an_upgrade_that_outlasts_its_share_says_that_it_is_lost() {
    let (_server, proxy, client) = start_proxied("4s");
    let ttl = Duration::from_secs(3);
    let share = client.acquire_with("a", ttl, NO_WAIT, &Options::new().shared()).unwrap();
    proxy.partition();
    fails(share.upgrade(NO_WAIT), Lost, "ttl ran out");
}
