//! The checker on histories whose verdict is known.

use std::time::Duration;

use testkit::Server;

use crate::checker::Rule::{Exclusion, FenceFollowsTurns, FenceRises, Limit};
use crate::checker::{self, Rule};
use crate::history::{History, Hold};

pub const ALL: [(&str, fn()); 6] = [
    ("checker_finds_a_holder_beside_a_writer", holder_beside_a_writer),
    ("checker_finds_more_holders_than_the_limit", more_holders_than_the_limit),
    ("checker_finds_an_overlap_on_one_of_several_names", overlap_on_one_of_several_names),
    ("checker_counts_a_promise_until_the_release", promise_until_the_release),
    ("checker_finds_a_fence_that_does_not_rise", fence_that_does_not_rise),
    ("checker_finds_a_lock_left_behind", lock_left_behind),
];

/// Each line is a thread's report: `held KIND FENCE ASKED FROM UNTIL NAME...` and so on.
fn holds(lines: &[&str]) -> Vec<Hold> {
    let mut history = History::default();
    lines.iter().for_each(|line| history.read(1, line));
    assert_eq!(history.wrong, [""; 0]);
    history.holds
}

#[track_caller]
fn assert_broken(lines: &[&str], rules: &[Rule]) {
    let found: Vec<Rule> = checker::check(&holds(lines)).iter().map(|found| found.rule).collect();
    assert_eq!(found, rules);
}

fn holder_beside_a_writer() {
    let (writer, reader) = ("0 held exclusive - 0 1 5 a", "0 held shared - 0 1 5 a");
    assert_broken(&[writer, "1 held exclusive - 0 4 9 a"], &[Exclusion]);
    assert_broken(&[writer, "1 held shared - 0 2 3 a"], &[Exclusion]);
    assert_broken(&[reader, "1 held exclusive - 0 4 9 a"], &[Exclusion]);
    assert_broken(&[reader, "1 held shared - 0 4 9 a"], &[]);
    assert_broken(&[writer, "1 held exclusive - 0 5 9 a"], &[]);
    assert_broken(&[writer, "1 held exclusive - 0 3 3 a"], &[]);
}

fn more_holders_than_the_limit() {
    let (first, second) = ("0 held 2 - 0 1 5 a", "1 held 2 - 0 2 9 a");
    assert_broken(&[first, second, "2 held 2 - 0 4 9 a"], &[Limit]);
    assert_broken(&[first, second, "2 held 2 - 0 5 9 a"], &[]);
}

fn overlap_on_one_of_several_names() {
    let several = "0 held exclusive - 0 1 5 a b";
    assert_broken(&[several, "1 held exclusive - 0 2 9 c b"], &[Exclusion]);
    assert_broken(&[several, "1 held exclusive - 0 2 9 c d"], &[]);
}

fn promise_until_the_release() {
    let (first, second) = ("0 held exclusive - 0 1 5 a", "1 held exclusive - 0 7 9 a");
    assert_broken(&[first, "0 valid 8", second], &[Exclusion]);
    assert_broken(&[first, "0 valid 8", "0 valid 2", second], &[Exclusion]);
    assert_broken(&[first, "0 valid 8", "0 releasing 6", second], &[]);
    assert_broken(&[first, "0 releasing 8", second], &[]);
}

fn fence_that_does_not_rise() {
    let (writer, reader) = ("0 held exclusive 7 0 1 5 a", "0 held shared 7 0 1 5 a");
    assert_broken(&[writer, "1 held exclusive 7 5 6 9 a"], &[FenceRises, FenceFollowsTurns]);
    assert_broken(&[writer, "1 held shared 6 0 6 9 a"], &[FenceFollowsTurns]);
    assert_broken(&[reader, "1 held exclusive 6 0 6 9 a"], &[FenceFollowsTurns]);
    assert_broken(&[reader, "1 held shared 6 2 3 9 a"], &[FenceRises]);
    assert_broken(&[reader, "1 held shared 6 0 3 9 a"], &[]);
    assert_broken(&[writer, "1 held exclusive 8 5 6 9 a"], &[]);
}

fn lock_left_behind() {
    let servers = [Server::start()];
    servers[0].run(("SET", "a:redlock:fence:00001", 1, "EX", 900));
    servers[0].run(("SET", "b:redlock:fence:00002", 1));
    servers[0].run(("SET", "forever", 1));
    servers[0].run(("SET", "long", 1, "EX", 900));
    servers[0].run(("SET", "short", 1, "EX", 300));
    let mut found = checker::leftovers(&servers);
    found.retain(|leftover| leftover.outlasts(Duration::from_secs(300)));
    let keys: Vec<String> = found.into_iter().map(|leftover| leftover.key).collect();
    assert_eq!(keys, ["b:redlock:fence:00002", "forever", "long"]);
}
