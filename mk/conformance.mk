TESTS += test-conformance
TEST_BUILDS += conformance-rust
LINTS += lint-conformance

CONFORMANCE := tests/conformance
CONFORMANCE_OUT := $(CURDIR)/build/conformance
CONFORMANCE_CC = $(CC) -std=c11 -D_GNU_SOURCE -g $(C_WARNINGS) $(CONFORMANCE)/runners/c/runner.c

# `make conformance RUNNERS="c php" ONLY=tls` plays a part.
RUNNERS := c rust rust-async php go go-pure js python python-async

# Each runner has a command, and a target conformance-NAME that builds it.
RUN_c := $(CONFORMANCE_OUT)/c
RUN_rust := target/debug/examples/conformance
RUN_rust-async := $(RUN_rust) async
RUN_php := php $(CONFORMANCE)/runners/php/run.php
RUN_go := $(CONFORMANCE_OUT)/go
RUN_go-pure := $(CONFORMANCE_OUT)/go-pure
RUN_js := node $(CONFORMANCE)/runners/js/runner.mjs
RUN_python = $(RUN_PYTHON) $(CONFORMANCE)/runners/python/runner.py
RUN_python-async = $(RUN_python) async

.PHONY: conformance conformance-controls $(RUNNERS:%=conformance-%)

test-conformance: conformance-controls conformance

conformance: $(RUNNERS:%=conformance-%)
	go -C $(CONFORMANCE) build -o "$(CONFORMANCE_OUT)/driver" ./driver
	@"$(CONFORMANCE_OUT)/driver" -only "$$ONLY" $(foreach runner,$(RUNNERS),'$(runner)=$(RUN_$(runner))')

# They check that the driver fails a binding with a defect.
conformance-controls: conformance-c
	RUNNER="$(RUN_c)" go -C $(CONFORMANCE) test -count=1 -parallel=8 ./driver

conformance-c: stage
	@mkdir -p "$(CONFORMANCE_OUT)"
	$(CONFORMANCE_CC) -o "$(RUN_c)" $$(pkg-config --cflags --libs redlock)

conformance-rust:
	cargo build --locked --workspace --features cli --example conformance

conformance-rust-async: conformance-rust

conformance-php: stage

# Go's cache does not see the library, so the runner is linked afresh.
conformance-go: stage
	@rm -f "$(RUN_go)"
	$(GO_STAGED) go -C $(CONFORMANCE) build -o "$(RUN_go)" ./runners/go

conformance-go-pure:
	CGO_ENABLED=0 go -C $(CONFORMANCE) build -o "$(RUN_go-pure)" ./runners/go

conformance-js: wasm

conformance-python conformance-python-async: stage python-ready

# lint-rust covers the Rust runner, and lint-python the Python one.
lint-conformance: stage wasm
	! gofmt -l $(CONFORMANCE) | grep .
	cd $(CONFORMANCE) && export $(GO_STAGED) && go vet ./... && staticcheck ./...
	$(CONFORMANCE_CC) -fsyntax-only -Iinclude
	phpcs -q --standard=PSR12 $(CONFORMANCE)/runners/php
	$(JS)/node_modules/.bin/eslint --config $(JS)/eslint.config.js --max-warnings 0 $(CONFORMANCE)/runners/js
	$(JS)/node_modules/.bin/tsc -p $(CONFORMANCE)/runners/js
