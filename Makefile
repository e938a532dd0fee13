# `make help` lists the targets; docs/development.md describes them.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

PREFIX ?= /usr/local
# Tests, examples and the demo use the library as installed here.
STAGE ?= $(CURDIR)/build/stage
# How many suites `make test` runs side by side.
JOBS ?= 3

export PKG_CONFIG_PATH := $(STAGE)/lib/pkgconfig
export REDLOCK_LIBRARY := $(STAGE)/lib/libredlock.so.1
# scripts/setup.sh puts there what Debian lacks or has too old.
export PATH := $(CURDIR)/build/tools/bin:$(PATH)

# Each mk/<area>.mk adds its targets and its Debian packages to these.
TESTS :=
LINTS :=
TEST_PACKAGES := redis-server
LINT_PACKAGES :=
include $(sort $(wildcard mk/*.mk))

.PHONY: all stage test lint $(TESTS) $(LINTS)

all: $(LIBRARIES)

stage: $(LIBRARIES)
	@scripts/install.sh library "" "$(STAGE)"

test: stage
	@scripts/suites.sh $(JOBS) $(TESTS)

lint: stage
	@scripts/suites.sh 1 $(LINTS)
