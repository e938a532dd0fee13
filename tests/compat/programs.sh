#!/usr/bin/env bash
# Usage: programs.sh RELEASE c|php|go|javascript
# Runs programs of an old release, whose source is in build/compat/RELEASE, on what is
# staged and built today. They are its tests of the public API. It runs under scripts/with-redis.sh.
# shellcheck disable=SC2317 # The tests are called by name.
set -uo pipefail
old=$PWD/build/compat/$1 language=$2 today=$PWD
read -ra c_flags < <(pkg-config --cflags --libs redlock hiredis)

# The others test how that release was installed, or count its threads and requests.
# One of 1.0.0 expects a wrong result: Lost from an owner's acquire of a free name.
PHP_TESTS='/(Locking|Kinds|Lease|Waiting)Test::(?!testAnOwnerThatDropped)/'
# Two in Go expect a holder or a waiter to have no more fields than it had then.
GO_SKIPPED='Guide|ComesFromGit|WithoutCgo|Threads|Goroutine$|InspectTellsEveryKind|InspectShowsLabels'

old_c_programs_run_on_todays_library() {
    cc -std=c11 -D_GNU_SOURCE -pthread -I"$old/include" -o "$SCRATCH/api" "$old"/tests/c/api/*.c "${c_flags[@]}" -ldl
    # One test compares the library's version with its header's.
    # shellcheck disable=SC2046 # Each name is a word.
    "$SCRATCH/api" $(sed -n 's/^TEST(\([a-z_0-9]*\)).*/\1/p' "$old"/tests/c/api/*.c | grep -v serves_this_header)
}

old_c_programs_compile_with_todays_header() {
    cc -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -fsyntax-only "${c_flags[@]}" \
        "$old"/tests/c/api/*.c "$old"/examples/c/*.c
}

the_old_php_binding_runs_on_todays_library() {
    cd "$old/bindings/php"
    phpunit --filter "$PHP_TESTS"
}

old_php_programs_run_on_todays_binding() {
    mkdir "$SCRATCH/php" && cd "$SCRATCH/php"
    cp -r "$old"/bindings/php/{tests,phpunit.xml} .
    ln -s "$today/bindings/php/autoload.php" .
    phpunit --filter "$PHP_TESTS"
}

go_test() { go test -count=1 -parallel=8 -vet=off -trimpath -skip "$GO_SKIPPED"; }

the_old_go_binding_runs_on_todays_library() {
    cd "$old/bindings/go"
    CGO_CPPFLAGS="-I$old/include $CGO_CPPFLAGS" go_test
}

old_go_programs_run_on_todays_binding() {
    mkdir "$SCRATCH/go" && cd "$SCRATCH/go"
    cp "$old"/bindings/go/*_test.go .
    go mod init old
    go mod edit -replace "github.com/libredlock/libredlock/bindings/go=$today/bindings/go"
    go mod tidy
    go_test
}

old_javascript_programs_run_on_todays_package() {
    mkdir -p "$SCRATCH/js/node_modules" && cd "$SCRATCH/js"
    cp -r "$old/bindings/js/test" .
    # Release 1.0.0 refused a URL.
    sed -i "/Redlock.open('redis:/d" test/locks.test.js
    echo '{"type": "module"}' >package.json
    ln -s "$today/bindings/js" node_modules/libredlock
    ln -s "$today"/bindings/js/node_modules/{redis,redis5} node_modules
    # Not operating.test.js, which expects an inspection to have no more fields than it had then.
    node --test --test-timeout=400000 --test-reporter=spec test/{locks,clients}.test.js
}

failed=0
for test in $(compgen -A function | grep -E "^(the_)?old_${language}_"); do
    SECONDS=0
    # Not the condition of an `if`, where `set -e` would have no effect.
    (set -e; "$test") >"$SCRATCH/test.log" 2>&1
    case $? in
        0) echo "ok $test ($SECONDS s)" ;;
        *) echo "FAILED $test" && grep -vE '^ok |✔' "$SCRATCH/test.log" | sed 's/^/  /; 60q'; failed=1 ;;
    esac
done
exit $failed
