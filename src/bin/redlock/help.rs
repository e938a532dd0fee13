//! What follows the flags in each help.

pub const MAIN: &str = "\
Examples:
  redlock run backup -- ./backup.sh
  redlock status backup
  redlock list jobs:
  redlock unlock --force backup
  redlock doctor";

pub const RUN: &str = "\
The command sees REDLOCK_TOKEN and, with --fence, REDLOCK_FENCE. Its process
group is stopped if the lock is lost, and when the command ends.

Exit status: the command's, or 75 busy, 76 lost, 69 Redis unavailable,
64 bad arguments, 126 not executable, 127 not found.

Examples:
  redlock run backup -- ./backup.sh
  redlock run --wait 10m db cache -- ./backup.sh
  redlock run --limit 3 --wait forever uploads -- ./backup.sh
  redlock run --limit 8 --permits 2 --label 'full backup' disks -- ./backup.sh
  redlock run --quiet -E 0 --at-least 1m nightly -- ./backup.sh";

pub const ACQUIRE: &str = "\
Nothing renews the lock: it lasts for its ttl, or until `redlock release`.

Exit status: 0, or 75 busy, 69 Redis unavailable, 64 bad arguments,
74 the token could not be written.

Examples:
  REDLOCK_TOKEN=$(redlock acquire --ttl 20m --wait 10m deploy)
  export REDLOCK_TOKEN
  redlock acquire --json --ttl 20m migrations";

pub const EXTEND: &str = "\
Exit status: 0, or 76 if the token is wrong or has expired, 69 Redis unavailable.

Examples:
  REDLOCK_TOKEN=$(redlock acquire --ttl 20m deploy)
  export REDLOCK_TOKEN
  redlock extend --ttl 20m deploy";

pub const RELEASE: &str = "\
Exit status: 0, or 76 if the token is wrong or has expired, 69 Redis unavailable.

Examples:
  token=$(redlock acquire --ttl 20m deploy)
  redlock release --token \"$token\" deploy";

pub const STATUS: &str = "\
Examples:
  redlock status backup
  redlock status --json backup";

pub const LIST: &str = "\
Examples:
  redlock list
  redlock list --json jobs:
  redlock list --sort waiters --top 10";

pub const UNLOCK: &str = "\
A live holder works on until its next renewal, so make sure that it is gone.

Examples:
  redlock unlock --force backup
  redlock unlock --force --holder 4242@web-1 backup || echo 'nothing was freed'
  redlock unlock --force --foreign legacy-lock";

pub const DOCTOR: &str = "\
Exit status: 0 if no check failed, 1 if one did, 69 if no server answered.

Examples:
  redlock doctor
  redlock doctor --name jobs:nightly";

pub const COMPLETIONS: &str = "\
Examples:
  source <(redlock completions bash)
  redlock completions zsh > _redlock";
