# It takes longest, so it starts first.
TESTS := test-rust $(TESTS)
TEST_BUILDS += build-rust-tests
LINTS += lint-rust
TEST_PACKAGES += haproxy nutcracker

VERSION := $(shell sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q;}' Cargo.toml)
export REDLOCK_VERSION := $(VERSION)

# These are real files with real prerequisites, so that `sudo make install`
# after `make` has nothing to ask of cargo.
RUST_SOURCES := Cargo.toml Cargo.lock build.rs $(shell find src -type f)
LIBRARIES := $(OUT)/$(SONAME) $(OUT)/libredlock.a
COMMAND := $(OUT)/redlock $(addprefix $(OUT)/completions.,bash zsh fish)

# Zig has every target's C library, and glibc's old versions too.
CARGO_RUSTC = $(if $(TARGET),cargo-zigbuild,cargo) rustc --locked --profile $(PROFILE) --target-dir target \
	$(addprefix --target ,$(TARGET:%-gnu=%-gnu.$(OLDEST_GLIBC))) $(addprefix --features ,$(FEATURES))
FEATURES :=
BUILT := target/$(TARGET:%=%/)$(PROFILE)
# On musl the command is static, which a shared library cannot be.
ifneq ($(filter %-musl,$(TARGET)),)
export RUSTFLAGS += -C target-feature=-crt-static
STATIC := -- -C target-feature=+crt-static
endif
BINUTILS := $(if $(TARGET),$(firstword $(subst -, ,$(TARGET)))-linux-gnu-)
# A command that this machine can run.
COMPLETER := $(OUT)/redlock

NEED_CARGO = @command -v cargo >/dev/null || { \
	echo "cargo is not on PATH. Install Rust with rustup, and run 'make' before 'sudo make install'." >&2; \
	exit 1; }
CARGO_TEST := cargo test --locked --workspace --features cli

# The conda-forge packages that `make test-servers` tries.
SERVERS := redis-server-6.2 redis-server-7.0 redis-server-8.8 valkey-server-9.1

.PHONY: build-rust-tests test-servers test-kvrocks soak

$(OUT)/$(SONAME): $(RUST_SOURCES)
	$(NEED_CARGO)
	$(CARGO_RUSTC) --lib --crate-type cdylib,staticlib -- -C link-arg=-Wl,$(LINK_OPTIONS)
	@mkdir -p $(@D)
	install $(BUILT)/$(LINK_NAME) $@

$(OUT)/libredlock.a: $(OUT)/$(SONAME) scripts/seal-archive.sh
	scripts/seal-archive.sh $(BUILT)/libredlock.a $< $@ $(BINUTILS)

$(OUT)/redlock: FEATURES := cli
$(OUT)/redlock: $(RUST_SOURCES)
	$(NEED_CARGO)
	$(CARGO_RUSTC) --bin redlock $(STATIC)
	@mkdir -p $(@D)
	install $(BUILT)/redlock $@

$(OUT)/completions.%: $(OUT)/redlock
	$(COMPLETER) completions $* >$@

build-rust-tests:
	$(CARGO_TEST) --no-run

test-rust:
	$(CARGO_TEST) --no-fail-fast

test-servers: setup
	@scripts/suites.sh 1 $(SERVERS:%=test-on-%) test-kvrocks

test-on-%: build/servers/%/server
	$< --version
	REDIS_SERVER="$(CURDIR)/$<" $(MAKE) test-rust test-cli conformance RUNNERS=rust

# It has neither Sentinel nor Redis's configuration, so it has tests of its own.
test-kvrocks: build/servers/kvrocks-2.14/server
	$< --version
	KVROCKS="$(CURDIR)/$<" $(CARGO_TEST) --test deployments --test command -- --ignored kvrocks

# The folder is named PACKAGE-VERSION, and the package's program has its name.
.PRECIOUS: build/servers/%/server
build/servers/%/server: RELEASE = $(lastword $(subst -, ,$*))
build/servers/%/server: PACKAGE = $(*:-$(RELEASE)=)
build/servers/%/server:
	@command -v micromamba >/dev/null || { echo "Install micromamba: it fetches $*." >&2; exit 1; }
	micromamba create -q -y -p "$(CURDIR)/$(@D)" --override-channels -c conda-forge \
		$(PACKAGE)=$(RELEASE)
	ln -s bin/$(PACKAGE) $@

soak: setup soak-simulation
	SOAK=1 cargo test --locked --release --test faults
	cargo test --locked --test locks -- --ignored

lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features cli -- -D warnings
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --lib --target wasm32-unknown-unknown -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --workspace --lib
