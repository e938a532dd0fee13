TESTS += test-go test-go-pure
TEST_BUILDS += go-builds
LINTS += lint-go lint-go-cross
TEST_PACKAGES += git redis-tools

# Go's build cache sees neither the header nor pkg-config's answer, so their
# checksum goes into a flag that it does see.
GO_STAGED = CGO_CPPFLAGS=-DREDLOCK_STAGE=$$(cat "$(STAGE)/include/redlock.h" \
	"$(STAGE)/lib/pkgconfig/redlock.pc" | cksum | cut -d' ' -f1)

GO_TEST := go test -count=1 -parallel=8 -timeout=10m
GO_TEST_OTHERS := go -C integration test -count=1 -parallel=8 -timeout=2m
GO_TARGETS := $(foreach os,linux darwin windows,$(os)/amd64 $(os)/arm64)

.PHONY: go-core go-builds

# The core that Go carries for builds without cgo. A test fails while it is stale.
go-core:
	@scripts/setup.sh go wasm32
	scripts/go-core.sh make

# It takes a minute to compile: once for the race detector, and once without cgo.
go-builds:
	go -C bindings/go build -race -tags purego .
	CGO_ENABLED=0 go -C bindings/go build .

# Nor does the cache see the library: -count=1 links and runs afresh. The tests mostly wait.
test-go: stage
	cd bindings/go && export $(GO_STAGED) && $(GO_TEST) -race . && $(GO_TEST_OTHERS) -race .

# The race detector itself needs cgo. One test builds and runs a program without it.
test-go-pure:
	cd bindings/go && $(GO_TEST) -race -tags purego . && $(GO_TEST_OTHERS) -race -tags purego .

lint-go: stage
	cd bindings/go && ! gofmt -l . | grep .
	cd bindings/go && export $(GO_STAGED) && go vet . && staticcheck -checks=all .
	cd bindings/go/integration && export $(GO_STAGED) && go vet . && staticcheck -checks=all,-ST1000 .
	cd bindings/go && export CGO_ENABLED=0 && go vet . && staticcheck -checks=all .

# Unoptimised, the core compiles in a fraction of the time.
lint-go-cross:
	cd bindings/go && for target in $(GO_TARGETS); do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} \
		go test -c -vet=off -gcflags='./internal/core=-N -l -dwarf=false' -o /dev/null . || exit; done
