TESTS += test-bench
LINTS += lint-bench
LINT_PACKAGES += libhiredis-dev php-codesniffer php-redis php-symfony-lock
BENCH_PACKAGES := libfcgi-bin libhiredis-dev php-cli php-fpm php-redis php-symfony-lock time

.PHONY: bench bench-docs bench-programs

REDIS_8_SERVER ?= $(if $(shell command -v micromamba),$(CURDIR)/build/redis-8/bin/redis-server)
BENCH_CC = $(CC) -O2 -Wall -Wextra -Werror -pthread benches/c/worker.c \
	$$(pkg-config --cflags --libs redlock hiredis)

# ONLY="c contention" selects scenarios, and QUICK=1 makes a smoke run.
bench: bench-programs $(if $(filter c-redis8,$(or $(ONLY),c-redis8)),$(filter $(CURDIR)/build/%,$(REDIS_8_SERVER)))
	REDIS_8_SERVER="$(REDIS_8_SERVER)" build/bench/driver -stage "$(STAGE)" $(if $(QUICK),-quick) $(ONLY)

bench-programs: stage
	mkdir -p build/bench
	$(BENCH_CC) -o build/bench/c-worker
	go -C benches build -o ../build/bench/go-worker ./go
	go -C benches build -o ../build/bench/driver ./driver

$(CURDIR)/build/redis-8/bin/redis-server:
	micromamba create --yes --quiet --prefix "$(CURDIR)/build/redis-8" --channel conda-forge redis-server=8.8

test-bench:
	go -C benches test ./driver

lint-bench: stage
	$(BENCH_CC) -fsyntax-only
	! gofmt -l benches/driver benches/go | grep .
	go -C benches vet ./driver ./go
	cd benches && staticcheck ./driver ./go
	phpcs --standard=PSR12 benches/php
