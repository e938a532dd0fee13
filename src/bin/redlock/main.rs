//! The `redlock` command. docs/command.md is its manual.

mod ancestry;
mod args;
mod doctor;
mod exit;
mod help;
mod locks;
mod output;
mod ranking;
mod run;
mod show;
mod signals;
mod steps;
mod system;
mod take;

use std::process::ExitCode;

use clap::CommandFactory;
use redlock::probe::open_client;

use args::{Action, Cli};
use exit::Outcome;

fn main() -> ExitCode {
    match args::parse().and_then(perform) {
        Ok(code) => code.into(),
        Err(failure) => {
            failure.message.inspect(|message| output::say(message));
            failure.code.into()
        }
    }
}

fn perform(Cli { url, action }: Cli) -> Outcome {
    match action {
        Action::Run(args) => run::run(&url, &args),
        Action::Acquire(args) => steps::acquire(&url, &args),
        Action::Extend(args) => steps::extend(&open_client(&url)?, &args),
        Action::Release(args) => steps::release(&open_client(&url)?, &args),
        Action::Status(args) => locks::status(&open_client(&url)?, &args),
        Action::List(args) => locks::list(&open_client(&url)?, &args),
        Action::Unlock(args) => locks::unlock(&open_client(&url)?, &args),
        Action::Doctor(args) => doctor::doctor(&url, &args),
        Action::Completions { shell } => {
            // Into memory first, since the generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "redlock", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end())?;
            Ok(exit::OK)
        }
    }
}
