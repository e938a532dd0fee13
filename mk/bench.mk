TESTS += test-bench
LINTS += lint-bench
LINT_PACKAGES += libhiredis-dev
BENCH_PACKAGES := libfcgi-bin libhiredis-dev php-cli php-fpm php-mbstring php-redis php-symfony-lock time

.PHONY: bench bench-docs

CONDA_REDIS_8 := build/redis-8/bin/redis-server
REDIS_8_SERVER ?= $(if $(shell command -v micromamba),$(CONDA_REDIS_8))
BENCH_C = $(CC) -O2 -Wall -Wextra -Werror -pthread benches/c/worker.c \
	$$(pkg-config --cflags --libs redlock hiredis)
BENCH_GO = $(GO_STAGED) go -C benches

# $(2), if one of the scenarios $(1) is to run.
bench_needs = $(if $(filter $(1),$(or $(ONLY),$(1))),$(2))
BENCH_BUILDS = $(call bench_needs,command,build/out/redlock) \
	$(call bench_needs,js million,wasm $(NODE_MODULES)) \
	$(call bench_needs,c-redis8,$(filter $(CONDA_REDIS_8),$(REDIS_8_SERVER)))

# ONLY="c contention" selects scenarios, and QUICK=1 makes a smoke run.
bench: stage
	@scripts/setup.sh $(BASICS) $(BENCH_PACKAGES) go $(call bench_needs,js million,node wasm32)
	@$(MAKE) build/bench/driver $(BENCH_BUILDS)
	$(BENCH_C) -o build/bench/c-worker
	$(BENCH_GO) build -o ../build/bench/go-worker ./go
	REDIS_8_SERVER="$(REDIS_8_SERVER)" build/bench/driver $(if $(QUICK),-quick) $(ONLY)

bench-docs: build/bench/driver
	$< -docs

build/bench/driver: benches/go.mod $(wildcard benches/driver/*.go)
	go -C benches build -o ../$@ ./driver

$(CONDA_REDIS_8):
	micromamba create -q -y -p "$(CURDIR)/build/redis-8" --override-channels -c conda-forge redis-server=8.8

test-bench:
	go -C benches test ./driver

lint-bench: stage
	$(BENCH_C) -fsyntax-only
	! gofmt -l benches/driver benches/go | grep .
	$(BENCH_GO) vet ./driver ./go
	cd benches && $(GO_STAGED) staticcheck ./driver ./go
	phpcs -q --standard=PSR12 benches/php
