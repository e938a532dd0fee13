#!/bin/sh
# Usage: abi.sh check|write HEADER
# Compares the header's ABI with the baseline, or rewrites the baseline.
# The real library describes its types in Rust's terms, so abidiff gets a stand-in:
# the header, with a body for each function and a variable for each enum. That the
# real library exports the same functions is one of the C tests.
set -eu
baseline=$PWD/tests/c/redlock.abi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# REDLOCK_ABI_VERSION is meant to rise, so its enum gets no variable.
sed -e 's/);$/) { __builtin_trap(); }/' \
    -e '/^} redlock_abi;/!s/^} \(redlock_[a-z_]*\);/& \1 a_\1;/' "$2" >"$work/redlock.c"
cd "$work"
cc -g -shared -fPIC -nostdlib -o libredlock.so redlock.c
abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
    --no-parameter-names --type-id-style hash --out-file redlock.abi libredlock.so

if [ "$1" = write ]; then
    cp redlock.abi "$baseline"
elif ! abidiff --no-default-suppression --no-added-syms "$baseline" redlock.abi; then
    echo "This change breaks programs built for an earlier release. The ABI may only grow." >&2
    exit 1
fi
