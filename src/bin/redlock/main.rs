//! The `redlock` command.

use clap::Parser;

/// Distributed locks on Redis, for scripts and operators.
#[derive(Parser)]
#[command(name = "redlock", version, arg_required_else_help = true)]
struct Cli {}

fn main() {
    Cli::parse();
}
