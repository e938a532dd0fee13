# docs/simulation.md describes these.
TESTS += test-simulation
TEST_BUILDS += build-simulation

SEED ?= 1
RUNS ?= 100
SIMULATE := target/debug/simulate
THREADS = $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build-simulation simulate test-storms defects soak-simulation

# With the whole workspace, so that it shares the other tests' compiled dependencies.
build-simulation:
	@cargo build -q --locked --workspace --features cli --bin simulate

simulate: build-simulation
	@$(SIMULATE) --seed $(SEED) --runs $(RUNS) --threads $(THREADS) --only '$(ONLY)' $(if $(TRACE),--trace)

test-simulation: build-simulation
	$(SIMULATE) --conformance --runs 2
	$(SIMULATE) --suite --threads $(THREADS)

# With other seeds than test-simulation's.
test-storms: build-simulation
	$(SIMULATE) --seed 101 --runs 300 --threads $(THREADS) --only storm::

defects: build-simulation
	tests/simulation/defects.sh '$(ONLY)'

soak-simulation:
	cargo build -q --locked -p simulation --profile soak
	target/soak/simulate --seed $(SEED) --runs 1000 --threads $(THREADS)
	target/soak/simulate --seed $(SEED) --runs 8200 --threads $(THREADS) --only storm::sparse \
		--least-acquisitions 10000000 --least-faults 500000
