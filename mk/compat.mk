LINTS += lint-compat

# Each release gets a folder: its source from the history, its library in lib/, and its host.
RELEASES := 1.0.0 1.1.0
COMMIT_1.0.0 := 2e2a5151c1fae75ceeea632efbf0e798bc247f6c
COMMIT_1.1.0 := 8938009adcce20664876ee99f296959f1ccf7bd9
OLD_HOSTS := $(RELEASES:%=build/compat/%/host)
OLD_PROGRAMS := $(foreach language,go php c javascript,$(RELEASES:%=compat-%-$(language)))
COMPAT_CC = $(CC) -std=c11 -D_GNU_SOURCE -g $(C_WARNINGS) -pthread tests/compat/host/host.c
# The tests mostly wait. Go's cache does not see the hosts: -count=1 runs afresh.
COMPAT_GO = go -C tests/compat test -count=1 -parallel=4 -timeout=10m

.PHONY: test-compat compat-clients $(OLD_PROGRAMS) build/compat/today/host
.SECONDARY: $(foreach file,Cargo.toml lib/libredlock.so.1,$(RELEASES:%=build/compat/%/$(file)))

test-compat: setup stage
	@if $(foreach release,$(RELEASES),git cat-file -e $(COMMIT_$(release)) 2>/dev/null &&) true; then \
		$(MAKE) -j1 -o stage $(OLD_HOSTS) wasm $(NODE_MODULES) && \
		scripts/suites.sh $(JOBS) compat-clients $(OLD_PROGRAMS); \
	else echo "SKIPPED: test-compat builds releases $(RELEASES), which this checkout's history lacks"; fi

# The stem is a release and a language, as in 1.1.0-php.
$(OLD_PROGRAMS): compat-%: $(RELEASES:%=build/compat/%/Cargo.toml) stage
	@$(GO_STAGED) scripts/with-redis.sh tests/compat/programs.sh $(subst -, ,$*)

compat-clients: $(OLD_HOSTS) build/compat/today/host
	$(COMPAT_GO)

build/compat/%/Cargo.toml:
	mkdir -p $(@D)
	git archive $(COMMIT_$*) | tar -x -C $(@D)

# In today's target folder it would overwrite today's library. The releases share another,
# for the sake of their dependencies, and so are built one at a time.
build/compat/%/lib/libredlock.so.1: build/compat/%/Cargo.toml
	cargo rustc --locked --manifest-path $< --lib --crate-type cdylib --target-dir target/compat
	install -D target/compat/debug/libredlock.so $@

# Unlike a RUNPATH, this RPATH comes before LD_LIBRARY_PATH.
$(OLD_HOSTS): build/compat/%/host: tests/compat/host/host.c build/compat/%/lib/libredlock.so.1
	$(COMPAT_CC) -o $@ -DRELEASE_$(subst .,_,$*) -I$(@D)/include -L$(@D)/lib -l:libredlock.so.1 \
		-Wl,--disable-new-dtags,-rpath,'$$ORIGIN/lib'

build/compat/today/host: stage
	@mkdir -p $(@D)
	$(COMPAT_CC) -o $@ $$(pkg-config --cflags --libs redlock) -Wl,--disable-new-dtags

lint-compat:
	$(COMPAT_CC) -fsyntax-only -Iinclude
	! gofmt -l tests/compat | grep .
	cd tests/compat && go vet . && staticcheck .
