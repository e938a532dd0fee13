#!/usr/bin/env bash
# The C suite: the programs that mk/c.mk built, then what only a shell can check.
# It runs under scripts/with-redis.sh.
# shellcheck disable=SC2317 # The tests are called by name.
set -uo pipefail
libdir=$(pkg-config --variable=libdir redlock)
read -ra redlock_flags < <(pkg-config --cflags --libs redlock)

compile() { cc -std=c99 -pedantic -Wall -Wextra -Werror -o "$SCRATCH/program" "$@"; }
declared() { cc -E -P include/redlock.h | grep -oE '\b(red)?lock_[a-z_]+\(' | tr -d '(' | sort; }
symbols() { nm "$@" | awk 'NF > 1 { print $NF }' | sort; }

the_shared_library_exports_exactly_the_header() {
    diff <(declared) <(symbols -D --defined-only "$libdir/libredlock.so")
}

the_static_library_exports_exactly_the_header() {
    diff <(declared) <(symbols -g --defined-only "$libdir/libredlock.a")
}

the_tests_call_every_function_of_the_header() {
    diff <(declared) <(symbols -u build/c/api | grep -E '^(red)?lock_')
}

programs_need_the_versioned_soname_and_static_ones_nothing() {
    readelf -d build/c/api | grep -F '[libredlock.so.1]'
    [[ $(readelf -d build/c/api-static) != *libredlock* ]]
}

dlclose_leaks_no_connection_and_stops_no_renewal() {
    compile -D_GNU_SOURCE -Wno-pedantic -Iinclude tests/c/dlclose.c -ldl
    "$SCRATCH/program" "$libdir/libredlock.so.1" "$REDIS_URL"
}

the_lock_example_runs() {
    compile examples/c/lock.c "${redlock_flags[@]}"
    "$SCRATCH/program" "$REDIS_URL" | diff - <(echo "holding order:42")
}

the_poll_example_runs() {
    compile examples/c/poll.c "${redlock_flags[@]}"
    "$SCRATCH/program" "$REDIS_URL" | diff - <(printf 'job %s\n' \
        '1 has the lock' '1 lost the lock' '2 has the lock' '2 lost the lock')
}

# A block without `main` is the body of one that has a `client`. Its output must
# be that of its `prints:` comments.
the_examples_in_the_manual_run() {
    sed "s|redis://127.0.0.1:6379|$REDIS_URL|" docs/c.md README.md | awk -v to="$SCRATCH/manual" '
        /^```/ { file = $0 == "```c" ? to NR ".c" : ""; next }
        file { print > file }'
    for block in "$SCRATCH"/manual*.c; do
        if grep -q 'int main' "$block"; then
            compile "$block" "${redlock_flags[@]}"
        else
            compile -DBLOCK="\"$block\"" tests/c/manual.c "${redlock_flags[@]}"
        fi
        "$SCRATCH/program" | diff - <(sed -n 's|.*/\* prints: \(.*\) \*/|\1|p' "$block")
    done
}

# A program that dies between its tests must count as a failure too.
run_program() {
    local label=$1
    shift
    "$@" | sed -E "/^[0-9]+ passed/d; s/^(ok|FAILED) /&$label/" | tee "$SCRATCH/program.log" ||
        grep -q ^FAILED "$SCRATCH/program.log" || echo "FAILED $*"
}

run_function() {
    # Not the condition of an `if`, where `set -e` would have no effect.
    (set -e; "$1") >"$SCRATCH/function.log" 2>&1
    case $? in
        0) echo "ok $1" ;;
        *) echo "FAILED $1" && sed 's/^/  /; 20q' "$SCRATCH/function.log" ;;
    esac
}

{
    run_program '' build/c/api
    run_program 'static: ' build/c/api-static a_held_lock signal thread cannot_release
    run_function the_shared_library_exports_exactly_the_header
    run_function the_static_library_exports_exactly_the_header
    run_function the_tests_call_every_function_of_the_header
    run_function programs_need_the_versioned_soname_and_static_ones_nothing
    run_function dlclose_leaks_no_connection_and_stops_no_renewal
    run_function the_lock_example_runs
    run_function the_poll_example_runs
    run_function the_examples_in_the_manual_run
} | awk '{ print } /^ok / { passed++ } /^FAILED / { failed++ }
    END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 }'
