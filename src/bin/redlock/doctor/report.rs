//! Findings, printed as they are made.

use redlock::Error;
use redlock::probe::Node;
use serde_json::json;

use crate::exit::{self, Failure, Outcome};
use crate::output::{print, printable};

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Ok,
    /// Locks work, with a risk or a limit that may be acceptable.
    Warn,
    /// Locks do not work, or can have two holders with no server failing.
    Fail,
}

pub struct Finding {
    level: Level,
    message: String,
    cure: Option<String>,
}

impl Finding {
    pub fn ok(message: impl Into<String>) -> Self {
        Self { level: Level::Ok, message: message.into(), cure: None }
    }

    pub fn warn(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { level: Level::Warn, message: message.into(), cure: Some(cure.into()) }
    }

    pub fn fail(message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { level: Level::Fail, ..Self::warn(message, cure) }
    }

    pub fn unreachable(error: &Error) -> Self {
        let cure = "check that Redis is up, and the URL's address, login, scheme and tls_ options";
        Self::fail(error.to_string(), cure)
    }

    pub fn is_failure(&self) -> bool {
        self.level == Level::Fail
    }
}

pub struct Report {
    json: bool,
    heading: String,
    warnings: usize,
    failures: usize,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { json, heading: String::new(), warnings: 0, failures: 0 }
    }

    /// A finding with no node is about the whole deployment.
    pub fn add(&mut self, node: Option<&Node>, check: &str, found: Finding) -> Result<(), Failure> {
        let Finding { level, message, cure } = found;
        self.warnings += usize::from(level == Level::Warn);
        self.failures += usize::from(level == Level::Fail);
        let (level, server) = (["ok", "warn", "fail"][level as usize], node.map(Node::address));
        if self.json {
            let object = json!({
                "server": server, "check": check, "level": level, "message": message, "cure": cure,
            });
            return emit(&object.to_string());
        }
        let heading = server.unwrap_or("deployment".to_owned());
        if heading != self.heading {
            emit(&printable(&heading))?;
            self.heading = heading;
        }
        emit(&format!("  {level:<4}  {check:<11}  {}", printable(&message)))?;
        cure.map_or(Ok(()), |cure| emit(&format!("{:21}fix: {}", "", printable(&cure))))
    }

    pub fn conclude(self) -> Outcome {
        if !self.json {
            emit(&format!("failures: {}, warnings: {}", self.failures, self.warnings))?;
        }
        Ok(if self.failures > 0 { exit::UNHEALTHY } else { exit::OK })
    }
}

/// A closed pipe does not end the checks, since the exit code is their verdict.
fn emit(line: &str) -> Result<(), Failure> {
    print(line).or_else(|failure| if failure.code == exit::OK { Ok(()) } else { Err(failure) })
}
