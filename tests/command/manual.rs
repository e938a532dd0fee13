//! The help, the manual's examples, completions, and passwords.

use serde_json::Value;
use testkit::{Config, Port, Server};

use crate::support::*;

const MANUAL: &str = include_str!("../../docs/command.md");
const SUBCOMMANDS: [&str; 9] =
    ["run", "acquire", "extend", "release", "status", "list", "unlock", "doctor", "completions"];

fn blocks(language: &str) -> Vec<&'static str> {
    MANUAL
        .split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// Runs an example on an empty server, and checks that it runs the job as often as it says.
fn try_example(server: &Server, example: &str) {
    assert!(!example.contains("--url") && !example.contains("REDLOCK_URL"), "{example}");
    let folder = tempfile::tempdir().unwrap();
    // A link, since a file that was just written may be too busy to run.
    std::os::unix::fs::symlink(BACKUP, folder.path().join("backup.sh")).unwrap();
    server.run("FLUSHALL");
    let mut command = bash(&server.url(), example);
    command.current_dir(folder.path());
    let out = finish(command).code(0).out;
    assert_eq!(out.matches("backed up").count(), example.matches("./backup.sh").count());
}

const BACKUP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/backup.sh");

#[test]
fn the_manuals_examples_work() {
    let (server, examples) = (Server::start(), blocks("sh"));
    assert!(examples.len() >= 4);
    examples.iter().for_each(|example| try_example(&server, example));
}

#[test]
fn every_help_has_examples_that_work_and_flags_that_the_manual_has() {
    let server = Server::start();
    for subcommand in SUBCOMMANDS.into_iter().chain([""]) {
        let help = finish(redlock(&server.url(), &format!("{subcommand} --help"))).code(0).out;
        try_example(&server, help.split_once("Examples:\n").unwrap().1);
        let words = help.split(|c: char| c != '-' && !c.is_ascii_alphabetic());
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(MANUAL.contains(flag) || ["--help", "--version"].contains(&flag), "{flag}");
        }
    }
}

#[test]
fn the_manuals_json_has_the_real_fields() {
    let server = Server::start();
    let fields = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let real = ["acquire --json b", "status --json a", "doctor --json"]
        .map(|line| fields(&finish(redlock(&server.url(), line)).json()[0]));
    let shown = blocks("json").into_iter().map(|text| fields(&serde_json::from_str(text).unwrap()));
    assert_eq!(shown.collect::<Vec<_>>(), real);
}

#[test]
fn completions_offer_subcommands_and_flags() {
    let port = Port::reserve();
    let script = r#"source <(redlock completions bash)
        COMP_WORDS=(redlock run --at) COMP_CWORD=2
        _redlock redlock --at run; echo "${COMPREPLY[@]}""#;
    assert_eq!(finish(bash(&port.address(), script)).code(0).out, "--at-least\n");
    for shell in ["zsh", "fish"] {
        let script = finish(with(redlock(&port.address(), "completions"), shell)).code(0).out;
        assert!(SUBCOMMANDS.iter().all(|subcommand| script.contains(subcommand)));
    }
}

#[test]
fn no_password_is_ever_shown() {
    let (server, port) = (Config::new().password("hunter2").start(), Port::reserve());
    let urls = [
        server.url(),
        format!("redis://:hunter2-wrong@{}", server.address()),
        format!("hunter2@{}", port.address()),
        format!("{}?password=hunter2", port.address()),
        format!("redis+sentinel://:hunter2@{0}/m?sentinel_password=hunter2", server.address()),
        format!("redis://:hunter2@{}?nonsense=1", port.address()),
    ];
    for url in urls {
        let used =
            ["--help", "run --help", "", "doctor", "list", "completions zsh", "run a -- true"];
        let misplaced =
            ["URL", "doctor URL", "list a URL", "run --ttl=URL a -- true", "list --uri=URL"];
        for line in used.into_iter().chain(misplaced) {
            let ended = finish(redlock(&url, &line.replace("URL", &url)));
            assert!(!format!("{ended:?}").contains("hunter2"), "{line}: {ended:#?}");
        }
    }
}
