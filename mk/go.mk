TESTS += test-go
LINTS += lint-go
TEST_PACKAGES += git redis-tools sqlite3

# Go's build cache sees neither the header nor pkg-config's answer, so their
# checksum goes into a flag that it does see.
GO_STAGED = CGO_CPPFLAGS=-DREDLOCK_STAGE=$$(cat "$(STAGE)/include/redlock.h" \
	"$(STAGE)/lib/pkgconfig/redlock.pc" | cksum | cut -d' ' -f1)

# Nor does it see the library: -count=1 links and runs afresh. The tests mostly wait.
test-go: stage
	cd bindings/go && $(GO_STAGED) go test -race -count=1 -parallel=8 -timeout=4m ./...

lint-go: stage
	cd bindings/go && ! gofmt -l . | grep .
	cd bindings/go && export $(GO_STAGED) && go vet ./... && staticcheck -checks=all ./...
