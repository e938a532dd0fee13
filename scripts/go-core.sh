#!/usr/bin/env bash
# Usage: go-core.sh make|check
# Go without cgo carries the core: its WebAssembly, translated to Go. `make` writes it,
# with the checksums of what it was made from and of what came out. `check` compares
# those, and so needs no compiler and gives the same answer on every machine.
set -euo pipefail
export LC_ALL=C

WASM2GO=github.com/ncruces/wasm2go@v0.4.22
TARGET=wasm32-unknown-unknown
CORE=bindings/go/internal/core

checksums() {
    {
        printf '%s\n' Cargo.toml Cargo.lock scripts/{go-core,wasm}.sh src/*.rs $CORE/core.{go,dat} $CORE/CRATES
        find src/facade src/rules src/routing src/wasm -name '*.lua' -o -name '*.rs' ! -name '*tests.rs'
    } | sort | xargs cksum
}

translate() {
    go run $WASM2GO -pkg core -tags '!cgo || purego' -unsafe -embed -o $CORE/core.go \
        target/$TARGET/go/redlock.wasm
    # A mutex guards all of it, and the race detector would multiply its compile time.
    awk '/^func /{print "//go:norace"} 1' $CORE/core.go | gofmt >$CORE/core.tmp
    mv $CORE/core.tmp $CORE/core.go
    if grep -aoF -e "$PWD/" -e "$HOME/." -e /registry/src/ $CORE/core.dat; then
        echo "$CORE/core.dat has a path of this machine" >&2
        exit 1
    fi
    {
        echo "core.go and core.dat are compiled from libredlock, Rust's standard library and these crates:"
        cargo tree --locked --target $TARGET --edges normal,no-proc-macro --prefix none --format '{p}: {l}' |
            sed '1d; s/ (\*)$//' | sort -u
    } >$CORE/CRATES
}

case ${1:-} in
    make)
        scripts/wasm.sh go
        translate
        checksums >$CORE/CHECKSUMS
        ;;
    check)
        changed=$(checksums | diff $CORE/CHECKSUMS - | awk '/^[<>]/{print "  " $4}' | sort -u) && exit
        printf '%s\n' "The core in $CORE is stale: run 'make go-core' and commit the result." \
            "These have changed since it was made:" "$changed" >&2
        exit 1
        ;;
    *) echo "Usage: $0 make|check" >&2 && exit 2 ;;
esac
