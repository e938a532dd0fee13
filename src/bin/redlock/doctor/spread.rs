//! Whether a quorum's nodes can fail one at a time.

use redis::InfoDict;
use redlock::probe::Node;

use super::report::Finding;

type Member<'a> = (&'a Node, Option<InfoDict>);

pub fn check(members: &[Member<'_>]) -> Vec<Finding> {
    let field =
        |name: &'static str| move |(_, info): &Member<'_>| info.as_ref()?.get::<String>(name);
    let twins = alike(members, field("run_id"));
    let copies = alike(members, field("master_replid"));

    let mut findings = Vec::new();
    for nodes in &twins {
        let message = format!("{nodes} are the same server");
        findings.push(Finding::fail(message, "list each server once"));
    }
    for nodes in copies.iter().filter(|nodes| !twins.contains(nodes)) {
        let message = format!("{nodes} are copies of one master");
        findings.push(Finding::fail(message, "use masters that do not replicate each other"));
    }
    for nodes in alike(members, |(node, _)| Some(node.machine())) {
        let message = format!("{nodes} are on one host, so they may fail together");
        findings.push(Finding::warn(message, "run each node on a machine of its own"));
    }
    if members.iter().any(|member| field("run_id")(member).is_none()) {
        let message = "not every node tells its run_id, so one server may be voting twice";
        findings.push(Finding::warn(message, "allow +info for this user"));
    }
    if findings.is_empty() {
        findings
            .push(Finding::ok("the nodes that answered are separate servers at separate hosts"));
    }
    findings
}

/// The addresses of each set of nodes that have a trait in common.
fn alike(members: &[Member<'_>], trait_of: impl Fn(&Member<'_>) -> Option<String>) -> Vec<String> {
    let mut known: Vec<_> =
        members.iter().filter_map(|member| Some((trait_of(member)?, member.0.address()))).collect();
    known.sort();
    let sets = known.chunk_by(|a, b| a.0 == b.0).filter(|set| set.len() > 1);
    sets.map(|set| set.iter().map(|(_, address)| &**address).collect::<Vec<_>>().join(", "))
        .collect()
}
