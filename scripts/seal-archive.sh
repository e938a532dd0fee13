#!/bin/sh
# Usage: seal-archive.sh ARCHIVE SHARED_LIBRARY OUTPUT
# Rust's static library exports its runtime and its dependencies, which clash
# with a program's other Rust libraries. This makes one object of it, whose only
# global symbols are those of the shared library.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

nm -D --defined-only "$2" | awk '{ print $3 }' >"$work/symbols"
sed 's/.*/EXTERN(&)/' "$work/symbols" >"$work/roots.ld"
# Section groups are dissolved, or the final link would merge ours with another library's.
ld -r --force-group-allocation -o "$work/redlock.o" "$work/roots.ld" "$1"
objcopy --keep-global-symbols="$work/symbols" --strip-debug \
    --remove-section=.llvmbc --remove-section=.llvmcmd "$work/redlock.o"
rm -f "$3"
ar rcsD "$3" "$work/redlock.o"
