#!/bin/sh
# Shows that scripts/abi.sh refuses each kind of break, and lets additions pass.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
failed=0

expect() {
    sed "$3" include/redlock.h >"$work/redlock.h"
    if cmp -s include/redlock.h "$work/redlock.h"; then
        verdict="not applied"
    elif scripts/abi.sh check "$work/redlock.h" >"$work/log" 2>&1; then
        verdict=passes
    elif grep -q 'changes summary' "$work/log"; then
        verdict=fails
    else
        verdict="not compared"
    fi
    [ "$verdict" = "$1" ] || { failed=1 verdict="$verdict, WRONGLY"; }
    echo "$2: $verdict"
}

expect fails "a narrower parameter" '/ lock_extend(/s/int64_t/int32_t/'
expect fails "an unsigned parameter" '/ lock_extend(/s/int64_t/uint64_t/'
expect fails "another parameter" '/ lock_release(/s/);/, int flags);/'
expect fails "another kind of handle" '/ lock_release(/s/redlock_lock/redlock_call/'
expect fails "another return type" 's/^int64_t redlock_lock_fence/int redlock_lock_fence/'
expect fails "a function removed" '/ redlock_lock_detach(/d'
expect fails "a status renumbered" 's/REDLOCK_LOST = 2/REDLOCK_LOST = 9/'
expect fails "a status removed" '/REDLOCK_INTERNAL = 5/d'
expect fails "a counter renumbered" 's/REDLOCK_COUNTER_BUSY = 1/REDLOCK_COUNTER_BUSY = 99/'
expect passes "a function added" 's/^void redlock_lock_free.*/&\nint redlock_new(int a);/'
expect passes "a status added" 's/^} redlock_status;/REDLOCK_NEW = 99,\n&/'
expect passes "a higher ABI version" 's/\(REDLOCK_ABI_VERSION = \)/\19/'
expect passes "a parameter renamed" '/ lock_extend(/s/ttl_ms/new_ttl_ms/'
exit $failed
