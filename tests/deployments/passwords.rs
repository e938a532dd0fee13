//! Passwords that are kept in files, and rotated.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use redlock::{Client, Options};
use testkit::{Config, Sentinel, Server, eventually};

use crate::common::*;

/// A file that is replaced whole, as a mounted secret is.
struct Secret(tempfile::TempDir);

impl Secret {
    fn new(content: impl AsRef<[u8]>) -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        this.write(content);
        this
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("password")
    }

    fn write(&self, content: impl AsRef<[u8]>) {
        let new = self.0.path().join("new");
        fs::write(&new, content).and_then(|()| fs::rename(new, self.path())).unwrap();
    }

    fn url(&self, server: &Server) -> String {
        format!("redis://app:@{}?password_file={}", server.address(), self.path().display())
    }
}

fn set_password(server: &Server, password: &str) {
    server.run((
        "ACL",
        "SETUSER",
        "app",
        "reset",
        "on",
        format!(">{password}"),
        "~*",
        "&*",
        "+@all",
    ));
}

fn logins(server: &Server) -> Option<String> {
    Some(server.info("cmdstat_auth")?.split(',').next()?.to_owned())
}

#[test]
fn a_password_file_may_end_in_a_newline_and_hold_any_other_text() {
    let server = Server::start();
    for (content, password) in
        [("one", "one"), ("two\n", "two"), ("three\r\n", "three"), ("a&b=%41 é\n", "a&b=%41 é")]
    {
        set_password(&server, password);
        let secret = Secret::new(content);
        take(&open(secret.url(&server)), "job").release().unwrap();
    }
}

#[test]
fn a_held_lock_and_a_waiter_survive_a_rotation_and_the_reconnect_after_it() {
    let (server, secret) = (Server::start(), Secret::new("old"));
    set_password(&server, "old");
    let renewed = Options::new().renew();
    let lock = open(secret.url(&server)).acquire_with("job", SECOND * 6, ONCE, &renewed).unwrap();
    let waiter = queue_for(&open(secret.url(&server)), "job");

    secret.write("new");
    set_password(&server, "new");
    server.run(("CLIENT", "KILL", "USER", "app"));
    await_renewal(&server, "job");
    eventually("the waiter has subscribed again", || {
        !server.query::<String>(("CLIENT", "LIST", "TYPE", "pubsub")).is_empty()
    });
    lock.release().unwrap();
    waiter.join().unwrap().unwrap().release().unwrap();
}

#[test]
fn an_open_connection_logs_in_again_when_the_file_changes() {
    let (server, secret) = (Server::start(), Secret::new("old"));
    set_password(&server, "old");
    let lock = take(&open(secret.url(&server)), "job");
    let before = logins(&server);
    set_password(&server, "new");
    secret.write("new");
    eventually("the client has logged in again", || {
        lock.check().unwrap();
        logins(&server) != before
    });
    lock.release().unwrap();
}

#[test]
fn a_file_that_is_ahead_of_the_server_or_gone_fails_no_open_connection() {
    let (server, secret) = (Server::start(), Secret::new("old"));
    set_password(&server, "old");
    let lock = take(&open(secret.url(&server)), "job");
    let before = logins(&server);
    secret.write("not known yet");
    eventually("the client has tried it", || {
        lock.check().unwrap();
        logins(&server) != before
    });
    fs::remove_file(secret.path()).unwrap();
    lock.release().unwrap();
}

#[test]
fn an_unusable_password_file_is_named_and_its_content_is_not() {
    let (server, secret) = (Server::start(), Secret::new("hunter2"));
    set_password(&server, "right");
    let error = |url: String| {
        let lock = Client::open(&url).and_then(|client| client.acquire("job", LONG, ONCE));
        lock.expect_err("it cannot log in").to_string()
    };
    let wrong = error(secret.url(&server));
    assert!(wrong.contains("authentication failed") && !wrong.contains("hunter2"), "{wrong}");
    assert_mentions(&error(secret.url(&server) + ".missing"), "password_file");
    assert_mentions(&error(secret.url(&server) + "&password=right"), "password_file");
    assert_mentions(&error(format!("{}?password_file=/dev/zero", server.url())), "password_file");
}

#[test]
fn sentinels_have_a_password_file_of_their_own() {
    let [data, sentinel] = ["data", "sentinel"].map(|password| Config::new().password(password));
    let group = Sentinel::start_with(0, &data, &sentinel);
    let [data, sentinel] = ["data\n", "sentinel\n"].map(Secret::new);
    let url = format!(
        "redis+sentinel://{}/{}?password_file={}&sentinel_password_file={}",
        group.sentinels[0].address(),
        Sentinel::NAME,
        data.path().display(),
        sentinel.path().display()
    );
    take(&open(&url), "job").release().unwrap();

    sentinel.write("sentinel \n");
    let error = unavailable(&open(url + "&timeout=1s"), "job");
    assert_mentions(&error, &sentinel.path().display().to_string());
    assert_mentions(&error, "ends with white space");
}

#[test]
fn what_an_editor_adds_to_a_password_file_is_pointed_out() {
    let server = Server::start();
    set_password(&server, "hunter2");
    let files: [(&[u8], &str); 6] = [
        (b"\xEF\xBB\xBFhunter2\r\n", "starts with a byte order mark"),
        (b"\xFF\xFEh\0u\0n\0t\0e\0r\x002\0", "UTF-16"),
        (b"hunter2 \n", "ends with white space"),
        (b"\thunter2", "starts with white space"),
        (b"\"hunter2\"\n", "quotes"),
        (b"hunter2\n# for the app\n", "several lines"),
    ];
    for (content, oddity) in files {
        let secret = Secret::new(content);
        let client = open(secret.url(&server) + "&timeout=200ms");
        let mut error = String::new();
        eventually("a login is refused in time", || {
            error = unavailable(&client, "job");
            error.contains("authentication failed")
        });
        for words in [&secret.path().display().to_string(), "used as they are", oddity] {
            assert_mentions(&error, words);
        }
        assert!(!error.contains("hunter"), "{error}");
    }
}

#[test]
fn a_password_file_that_hangs_fails_only_the_logins_that_need_it() {
    let (server, secret) = (Server::start(), Secret::new("right"));
    set_password(&server, "right");
    let renewed = Options::new().renew();
    let connected = open(secret.url(&server));
    let lock = connected.acquire_with("held", SECOND * 3, ONCE, &renewed).unwrap();

    // Opening a pipe that nobody writes to hangs, as a read on a dead mount does.
    let pipe = secret.0.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    fs::rename(pipe, secret.path()).unwrap();
    let error = unavailable(&open(secret.url(&server) + "&timeout=200ms"), "job");
    assert_mentions(&error, "timed out reading its password_file");
    await_renewal(&server, "held");
    take(&open(server.url()), "job").release().unwrap();
    lock.release().unwrap();

    // One writer is enough, since all who wanted the file have joined one read.
    let writer = fs::File::create(secret.path()).unwrap();
    secret.write("right");
    drop(writer);
    take(&open(secret.url(&server)), "job").release().unwrap();
}
