//! A line from the driver.

use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use redlock::Options;

#[derive(Default)]
pub struct Command {
    pub verb: String,
    pub url: String,
    pub name: Vec<u8>,
    pub token: Vec<u8>,
    pub host: Option<String>,
    pub pid: u32,
    pub ttl: Duration,
    pub wait: Duration,
    pub foreign: bool,
    pub cancellable: bool,
    pub lock: Option<usize>,
    pub options: Options,
}

impl Command {
    /// `None` for an unknown argument, or a value that its type in the API cannot hold.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let mut command = Self { verb: words.next()?.to_owned(), ..Self::default() };
        for word in words {
            let (key, escaped) = word.split_once('=')?;
            command.take(key, percent_decode_str(escaped).collect())?;
        }
        Some(command)
    }

    fn take(&mut self, key: &str, value: Vec<u8>) -> Option<()> {
        match key {
            "url" => self.url = read(&value)?,
            "name" | "prefix" => self.name = value,
            "token" if self.verb == "adopt" => self.token = value,
            "host" => self.host = Some(read(&value)?),
            "pid" => self.pid = read(&value)?,
            "ttl" => self.ttl = millis(&value)?,
            "wait" if value == b"forever" => self.wait = Duration::MAX,
            "wait" => self.wait = millis(&value)?,
            "foreign" => self.foreign = true,
            "cancellable" => self.cancellable = true,
            "lock" => self.lock = Some(read(&value)?),
            _ => self.options = choose(std::mem::take(&mut self.options), key, &value)?,
        }
        Some(())
    }
}

fn choose(options: Options, key: &str, value: &[u8]) -> Option<Options> {
    Some(match key {
        "token" => options.token(value),
        "owner" => options.owner(value),
        "label" => options.label(value),
        "also" => options.also(value),
        "renew" => options.renew(),
        "fence" => options.fence(),
        "shared" => options.shared(),
        "flexible_limit" => options.flexible_limit(),
        "max_hold" => options.max_hold(millis(value)?),
        "at_least" => options.at_least(millis(value)?),
        "limit" => options.limit(read(value)?),
        "permits" => options.permits(read(value)?),
        _ => return None,
    })
}

fn read<T: FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}

fn millis(value: &[u8]) -> Option<Duration> {
    read(value).map(Duration::from_millis)
}
