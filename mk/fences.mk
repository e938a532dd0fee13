TESTS += test-fences
TEST_BUILDS += fence-drivers
LINTS += lint-fences
DATABASE_PACKAGES := mariadb-server postgresql php-mysql php-pgsql
TEST_PACKAGES += $(DATABASE_PACKAGES) libsqlite3-dev

.PHONY: fence-drivers soak-fences build/bench/fence-worker

# With this tag, SQLite's driver links Debian's library instead of compiling its own.
FENCE_TAGS := -tags libsqlite3
FENCE_TEST = $(GO_STAGED) go -C tests/fences test $(FENCE_TAGS) -count=1 -parallel=4

fence-drivers:
	go -C tests/fences build $(FENCE_TAGS) github.com/go-sql-driver/mysql github.com/lib/pq github.com/mattn/go-sqlite3

# Go's table, and the fault test. PHP's table is part of test-php.
test-fences: stage
	$(FENCE_TEST) -timeout=10m

soak-fences: stage
	$(FENCE_TEST) -timeout=1h -v -run UnderFaults -rounds=30

bench: $(call bench_needs,fences uncontended,build/bench/fence-worker)

build/bench/fence-worker: stage
	@scripts/setup.sh $(BASICS) $(DATABASE_PACKAGES) php-sqlite3 go
	$(BENCH_GO) build -o ../$@ ./fences

lint-fences: stage
	! gofmt -l tests/fences benches/fences | grep .
	cd bindings/go/fences && export $(GO_STAGED) && go vet . && staticcheck -checks=all .
	cd tests/fences && export $(GO_STAGED) && go vet $(FENCE_TAGS) . && staticcheck $(FENCE_TAGS) .
	cd benches/fences && export $(GO_STAGED) && go vet . && staticcheck .
	phpcs -q --standard=PSR12 tests/fences/worker.php
