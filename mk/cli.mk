TESTS += test-cli
LINTS += lint-cli
TEST_BUILDS += build-test-cli
TEST_PACKAGES += procps

.PHONY: build-test-cli
build-test-cli:
	cargo test --locked --features cli --test command --no-run

# These tests mostly wait for leases, so more of them run at once than there are cores.
test-cli:
	cargo test --locked --features cli --test command -- --test-threads 4

# lint-rust covers the command itself.
lint-cli:
	cargo clippy --locked --features cli --test command -- -D warnings
