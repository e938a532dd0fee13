# docs/development.md describes the targets.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

PREFIX ?= /usr/local
# Tests, examples and the demo use the library as installed here.
STAGE ?= $(CURDIR)/build/stage
# How many suites `make test` runs side by side.
JOBS ?= 3

ifeq ($(shell uname -s),Darwin)
SYSTEM := macos
SONAME := libredlock.1.dylib
LINK_NAME := libredlock.dylib
LINK_OPTIONS := -install_name,@rpath/$(SONAME)
else
SYSTEM := linux
SONAME := libredlock.so.1
LINK_NAME := libredlock.so
# PHP calls dlclose after each request; our thread and sockets must outlive that.
# macOS needs no option: it never unloads a library that has thread-locals.
LINK_OPTIONS := -soname,$(SONAME),-z,nodelete
endif
MACHINE := $(shell uname -m)

# A Cargo profile and, to cross-build, a Rust target. Each pair has its own folder.
PROFILE := release
TARGET :=
OUT := build/out$(patsubst %,-%,$(filter-out release,$(PROFILE)))$(TARGET:%=-%)
INSTALL := OUT=$(OUT) scripts/install.sh

export PKG_CONFIG_PATH := $(STAGE)/lib/pkgconfig$(if $(PKG_CONFIG_PATH),:$(PKG_CONFIG_PATH))
export REDLOCK_LIBRARY := $(STAGE)/lib/$(SONAME)
# scripts/setup.sh puts there what Debian lacks or has too old.
export PATH := $(CURDIR)/build/tools/bin:$(PATH)

# Each mk/<area>.mk adds to these: its suites, what to compile before any suite
# starts, its linters, and the Debian packages that they need.
TESTS :=
TEST_BUILDS :=
LINTS := lint-shell lint-demo
TEST_PACKAGES :=
LINT_PACKAGES := shellcheck git php-codesniffer
include $(sort $(wildcard mk/*.mk))

BASICS := gcc libc6-dev binutils pkg-config redis-server

.PHONY: all install stage demo run-demo setup test test-install lint clean $(TESTS) $(LINTS)

# With the command's features, the library has the same dependencies, which are compiled once.
all: FEATURES := cli
all: $(LIBRARIES) $(COMMAND)

install: all
	@$(INSTALL) system "$(PREFIX)" "$(DESTDIR)"

stage: $(LIBRARIES)
	@$(INSTALL) library "$(STAGE)"

# It waits for Redis more than it computes, so it does without the optimiser.
demo:
	@scripts/setup.sh $(BASICS) php-cli php-sqlite3 go
	@$(MAKE) run-demo PROFILE=quick STAGE="$(CURDIR)/build/demo"

run-demo: stage
	@$(GO_STAGED) scripts/with-redis.sh examples/demo/run.sh

setup:
	@scripts/setup.sh $(BASICS) $(TEST_PACKAGES) go node wasm32

test: setup
	@$(MAKE) stage $(TEST_BUILDS)
	@scripts/suites.sh $(JOBS) $(TESTS)

test-install:
	@scripts/setup.sh $(BASICS) git
	@$(MAKE) all
	@scripts/with-redis.sh tests/c/install.sh
	@$(MAKE) wheel
	@scripts/with-redis.sh bindings/python/tests/install.sh

lint: setup
	@scripts/setup.sh $(LINT_PACKAGES) clippy rustfmt staticcheck mago
	@$(MAKE) stage
	@scripts/suites.sh 1 $(LINTS)

lint-shell:
	git ls-files -z --cached --others --exclude-standard '*.sh' .ci/run | xargs -0 shellcheck

lint-demo: stage
	cd examples/demo/go && test -z "$$(gofmt -l .)" && go vet . && staticcheck .
	phpcs -q --standard=PSR12 examples/demo/*.php

clean:
	rm -rf build dist target
