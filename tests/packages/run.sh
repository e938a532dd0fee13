#!/usr/bin/env bash
# Usage: run.sh OLDEST_GLIBC ARCHITECTURE...
# Takes a lock with each package in dist/, outside the checkout. It runs under
# scripts/with-redis.sh, and finds other systems' libraries in build/roots.
set -Eeuo pipefail
oldest_glibc=$1
shift
checkout=$PWD dist=$PWD/dist roots=$PWD/build/roots version=$REDLOCK_VERSION
python=$PWD/build/python/cffi/bin/python
unset PKG_CONFIG_PATH REDLOCK_LIBRARY LD_LIBRARY_PATH
cd "$SCRATCH"
cp "$checkout/examples/c/lock.c" "$checkout"/tests/packages/lock.* .

passed=0
ok() { echo "ok $*"; passed=$((passed + 1)); }
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"' ERR

# These use $architecture and $libc.
run() {
    if [ "$architecture" = "$(uname -m)" ]; then "$@"; else "qemu-$architecture" -L "$roots/$architecture" "$@"; fi
}
run_linked() {
    if [ "$libc" = gnu ]; then run "$@"; else run "$roots/$architecture/lib/$architecture-linux-musl/libc.so" "$@"; fi
}
# Unoptimised, Zig adds a sanitizer that needs a newer musl than Debian's.
compile() { zig cc -O2 -target "$architecture-linux-${libc/gnu/gnu.$oldest_glibc}" -o program lock.c "$@"; }
locks() { [ "$("$@" "$REDIS_URL")" = "holding order:42" ]; }

try_prefix() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --define-prefix --cflags --libs redlock)
    compile "${flags[@]}"
    readelf --dynamic program | grep -F '[libredlock.so.1]' >/dev/null
    locks run_linked ./program
    # The job asks Redis itself who holds the lock.
    # shellcheck disable=SC2016 # The job's shell expands these.
    run "$1/bin/redlock" run --url "$REDIS_URL" job -- \
        sh -c '[ "$(redis-cli -p "$REDIS_PORT" get job)" = "$REDLOCK_TOKEN" ]'
}

newest_glibc() {
    { echo "$oldest_glibc"; readelf --version-info "$@" | grep -oP 'GLIBC_\K[0-9.]+'; } | sort -V | tail -n 1
}

(cd "$dist" && sha256sum --quiet --check SHA256SUMS && diff <(cut -c 67- SHA256SUMS | sort) <(printf '%s\n' * | grep -vx SHA256SUMS | sort))
ok every package has its checksum

mkdir php
cat >php/composer.json <<JSON
{"repositories": [{"type": "artifact", "url": "$dist"}, {"packagist.org": false}]}
JSON
COMPOSER_HOME=$PWD/composer COMPOSER_ALLOW_SUPERUSER=1 composer -q -n -d php require libredlock/redlock

for architecture; do
    for libc in musl gnu; do
        prefix=$PWD/libredlock-$version-linux-$architecture-$libc
        tar -xzf "$dist/${prefix##*/}.tar.gz"
        try_prefix "$prefix"
        compile -I"$prefix/include" "$prefix/lib/libredlock.a" -lunwind
        locks run ./program
        [ $libc = musl ] || [ "$(newest_glibc "$prefix/lib/libredlock.so.1" "$prefix/bin/redlock")" = "$oldest_glibc" ]
        ok "the tarball for $architecture-$libc locks: linked, static, and by the command"

        cmp "$prefix/lib/libredlock.so.1" "php/vendor/libredlock/redlock/bindings/php/lib/$architecture-$libc/libredlock.so.1"
        [ $libc = musl ] && platform=musllinux_1_2 || platform=manylinux_${oldest_glibc/./_}
        "$python" -m pip install --quiet --disable-pip-version-check --no-index --no-deps --find-links "$dist" \
            --platform "${platform}_$architecture" --target "wheel-$architecture-$libc" libredlock
        cmp "$prefix/lib/libredlock.so.1" "wheel-$architecture-$libc/libredlock/libredlock.so.1"
        rm -r "$prefix"
    done

    # Debian has no PHP for musl. Those libraries are the tarballs', as compared above.
    if [ "$architecture" = "$(uname -m)" ]; then
        locks php lock.php "$architecture-gnu"
    else
        root=$roots/$architecture
        locks run "$root"/usr/bin/php[0-9]* -n -d extension="$(echo "$root"/usr/lib/php/*/ffi.so)" lock.php "$architecture-gnu"
    fi
    ok "the Composer package locks on $architecture-gnu, with the library that it carries"

    # Nor has it a Python for musl.
    [ "$architecture" = "$(uname -m)" ] && interpreter=$python || interpreter=$roots/$architecture/usr/bin/python3
    PYTHONPATH=$PWD/wheel-$architecture-gnu locks run "$interpreter" lock.py
    ok "the wheel locks on $architecture-gnu, with the library that it carries"

    debian=${architecture/x86_64/amd64}
    package=$dist/libredlock_${version}_${debian/aarch64/arm64}.deb
    [ "$architecture" != "$(uname -m)" ] || apt-get -qq --simulate install "$package" >/dev/null
    dpkg-deb --extract "$package" "deb-$architecture"
    LD_LIBRARY_PATH=$PWD/deb-$architecture/usr/lib try_prefix "$PWD/deb-$architecture/usr"
    ok "${package##*/} locks"
done

echo '{}' >package.json
npm install --loglevel=error --no-audit --no-fund --offline "$dist/libredlock-$version.tgz" >/dev/null
locks node lock.mjs
ok the npm tarball locks, with no other package

echo "$passed passed, 0 failed"
