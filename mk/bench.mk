TESTS += test-bench
LINTS += lint-bench
LINT_PACKAGES += libhiredis-dev
BENCH_PACKAGES := libhiredis-dev php-cli php-fpm php-laravel-framework php-mbstring php-redis php-symfony-lock time

.PHONY: bench bench-docs build/bench/purego-worker build/bench/rust-worker

CONDA_REDIS_8 := build/redis-8/bin/redis-server
REDIS_8_SERVER ?= $(if $(shell command -v micromamba),$(CONDA_REDIS_8))
HAVE_JAVA = $(and $(shell command -v javac),$(shell command -v mvn))
BENCH_C = $(CC) -O2 -Wall -Wextra -Werror -pthread benches/c/worker.c \
	$$(pkg-config --cflags --libs redlock hiredis)
BENCH_GO = $(GO_STAGED) go -C benches

# $(2), if one of the scenarios or parts $(1) is to run.
bench_needs = $(if $(filter $(1),$(or $(ONLY),$(1))),$(2))
BENCH_JS := js far million uncontended scale
BENCH_BUILDS = $(call bench_needs,command quorum faults scale,build/out/redlock) \
	$(call bench_needs,$(BENCH_JS),wasm $(NODE_MODULES)) $(call bench_needs,far,python-ready)
# If one of these cannot be made, its scenario says so and the others run.
BENCH_EXTRAS = $(call bench_needs,purego uncontended,build/bench/purego-worker) \
	$(call bench_needs,turn-cost contended,build/bench/1.0.0/libredlock.so) \
	$(call bench_needs,rust uncontended,build/bench/rust-worker) \
	$(call bench_needs,redisson contended,$(if $(HAVE_JAVA),build/bench/java/Worker.class)) \
	$(call bench_needs,c-redis8 uncontended,$(filter $(CONDA_REDIS_8),$(REDIS_8_SERVER)))

# ONLY="c contended" selects scenarios or parts, and QUICK=1 makes a smoke run.
bench: stage
	@scripts/setup.sh $(BASICS) $(BENCH_PACKAGES) go $(call bench_needs,$(BENCH_JS),node wasm32)
	@$(MAKE) build/bench/driver $(BENCH_BUILDS)
	-@$(MAKE) -k -s build/bench/driver $(BENCH_EXTRAS)
	$(BENCH_C) -o build/bench/c-worker
	$(BENCH_GO) build -o ../build/bench/go-worker ./go
	REDIS_8_SERVER="$(REDIS_8_SERVER)" build/bench/driver $(if $(QUICK),-quick) $(ONLY)

bench-docs: build/bench/driver
	@$< -docs $(if $(QUICK),-quick)

build/bench/purego-worker:
	rm -f $@
	CGO_ENABLED=0 go -C benches build -o ../$@ ./go

build/bench/rust-worker:
	rm -f $@
	cargo build --release --manifest-path benches/rust/Cargo.toml --target-dir target/bench
	install -D target/bench/release/rust-worker $@

build/bench/driver: benches/go.mod $(wildcard benches/driver/*.go)
	go -C benches build -o ../$@ ./driver

build/bench/1.0.0/libredlock.so:
	mkdir -p $(@D)
	git archive 2e2a5151c1fae75ceeea632efbf0e798bc247f6c | tar -x -C $(@D)
	cargo rustc --locked --release --manifest-path $(@D)/Cargo.toml --lib --crate-type cdylib --target-dir $(@D)/target
	cp $(@D)/target/release/libredlock.so $@

build/bench/jars: benches/java/pom.xml
	rm -rf $@
	mvn -q -B -f $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DoutputDirectory="$(CURDIR)/$@"

build/bench/java/Worker.class: benches/java/Worker.java build/bench/jars
	javac -Xlint:all,-path -Werror -cp 'build/bench/jars/*' -d $(@D) $<

$(CONDA_REDIS_8):
	micromamba create -q -y -p "$(CURDIR)/build/redis-8" --override-channels -c conda-forge redis-server=8.8

test-bench:
	go -C benches test ./driver

lint-bench: stage
	$(BENCH_C) -fsyntax-only
	! gofmt -l benches/driver benches/go | grep .
	$(BENCH_GO) vet ./driver ./go
	cd benches && $(GO_STAGED) staticcheck ./driver ./go
	rustfmt --check --edition 2024 benches/rust/src/main.rs
	phpcs -q --standard=PSR12 benches/php
