TESTS += test-c
LINTS += lint-c lint-header lint-abi lint-valgrind
TEST_PACKAGES += libhiredis-dev
LINT_PACKAGES += g++ valgrind abigail-tools

C_WARNINGS := -Wall -Wextra -Werror
C_TESTS := $(wildcard tests/c/api/*.c)
C_TEST_CC = $(CC) -std=c11 -D_GNU_SOURCE -g -O1 $(C_WARNINGS) -pthread
HEADERS := include/redlock.h bindings/php/redlock.h

# The programs are linked afresh each time, since the staged library may have changed.
.PHONY: abi-baseline build/c/api build/c/api-static

build/c/%.o: tests/c/api/%.c tests/c/api/test.h include/redlock.h
	@mkdir -p $(@D)
	@$(C_TEST_CC) $$(pkg-config --cflags redlock hiredis) -c -o $@ $<

C_OBJECTS := $(C_TESTS:tests/c/api/%.c=build/c/%.o)
$(C_OBJECTS): | stage

build/c/api: $(C_OBJECTS) stage
	@$(C_TEST_CC) -o $@ $(C_OBJECTS) $$(pkg-config --libs redlock hiredis) -ldl

build/c/api-static: $(C_OBJECTS) stage
	@$(C_TEST_CC) -o $@ $(C_OBJECTS) "$(STAGE)/lib/libredlock.a" $$(pkg-config --libs hiredis) -ldl -lm

test-c: build/c/api build/c/api-static
	@scripts/with-redis.sh tests/c/run.sh

lint-c:
	$(C_TEST_CC) -fsyntax-only -Iinclude $$(pkg-config --cflags hiredis) \
		$(C_TESTS) tests/c/*.c examples/c/*.c examples/demo/*.c

lint-header:
	$(CC) -std=c99 -pedantic $(C_WARNINGS) -Wstrict-prototypes -fsyntax-only -x c include/redlock.h
	$(CXX) -std=c++11 -pedantic $(C_WARNINGS) -fsyntax-only -x c++ include/redlock.h
	@before=$$(cat $(HEADERS) | cksum); \
	touch cbindgen.toml && cargo check --locked --features headers || exit; \
	[ "$$before" = "$$(cat $(HEADERS) | cksum)" ] || { \
		echo "$(HEADERS) had drifted from src/ffi. They are rewritten: commit them." >&2; exit 1; }

lint-abi:
	scripts/abi.sh check include/redlock.h
	tests/c/abi-check.sh

abi-baseline:
	scripts/abi.sh write include/redlock.h

lint-valgrind: build/c/api
	@UNDER_VALGRIND=1 scripts/with-redis.sh valgrind --quiet --vgdb=no --error-exitcode=99 \
		--exit-on-first-error=yes --fair-sched=yes --leak-check=full --suppressions=tests/c/valgrind.supp \
		--show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect $<
