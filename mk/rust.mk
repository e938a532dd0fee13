TESTS += test-rust
LINTS += lint-rust

VERSION := $(shell sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q;}' Cargo.toml)
RUST_SOURCES := Cargo.toml Cargo.lock build.rs $(shell find src -type f)
LIBRARIES := build/out/libredlock.so.1 build/out/libredlock.a

# Cargo skips LTO when it also makes an rlib, and such a build would overwrite
# this one's files: hence the crate types and the folder of its own.
build/out/libredlock.so.1: $(RUST_SOURCES)
	cargo rustc --locked --release --lib --crate-type cdylib,staticlib --target-dir target/library
	install -D target/library/release/libredlock.so $@

build/out/libredlock.a: build/out/libredlock.so.1
	cp target/library/release/libredlock.a $@

test-rust:
	cargo test --locked --workspace --features cli

lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features cli -- -D warnings
	cargo clippy --locked --lib --target wasm32-unknown-unknown -- -D warnings
