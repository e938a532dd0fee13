//! The processes that this one runs inside. Only Linux tells of them.

use std::{fs, iter, process};

use redlock::Holder;

pub fn is_this_machine(host: &str) -> bool {
    gethostname::gethostname() == host
}

pub fn is_ancestor(holder: &Holder) -> bool {
    let mut pids = iter::successors(Some(process::id()), |&pid| field(pid, "PPid:")?.parse().ok());
    is_this_machine(&holder.host) && pids.any(|pid| pid == holder.pid)
}

/// Whether it is a `redlock run` that this process runs inside.
pub fn is_enclosing_run(holder: &Holder) -> bool {
    is_ancestor(holder) && field(holder.pid, "Name:") == field(process::id(), "Name:")
}

fn field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned())
}
