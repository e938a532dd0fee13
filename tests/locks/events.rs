//! What an observer is told.

use crate::*;

#[test]
fn an_observer_that_takes_nothing_stops_nothing_and_learns_what_it_missed() {
    let (_server, client) = start();
    let events = client.observe().unwrap();
    (0..2050).for_each(|_| take(&client, "a").unwrap().release().unwrap());
    assert_eq!(events.try_iter().count(), 4096);
    let _lock = take(&client, "a").unwrap();
    assert_eq!(events.try_recv().unwrap().missed, 4);
}
