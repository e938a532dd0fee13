#!/usr/bin/env bash
# Uses libredlock as a new user would, outside the checkout: installed, from the
# tarball, and as a crate from a git URL. It runs under scripts/with-redis.sh.
set -euo pipefail
checkout=$PWD
unset PKG_CONFIG_PATH REDLOCK_LIBRARY
cd "$SCRATCH"
cp "$checkout/examples/c/lock.c" .

# pkg-config escapes spaces as a shell would read them.
compile() { eval "cc -o program lock.c $(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs redlock)"; }
locks() { [ "$("$1" "$REDIS_URL")" = "holding order:42" ]; }
passed=0
ok() { echo "ok $1"; passed=$((passed + 1)); }
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"' ERR

# A cargo that fails stands for root's PATH, which has none.
mkdir no-cargo
ln -s "$(type -P false)" no-cargo/cargo
PATH=$PWD/no-cargo:$PATH make -C "$checkout" install PREFIX="$PWD/my prefix"
compile "$PWD/my prefix"
locks ./program
"my prefix/bin/redlock" --version | grep -F "$REDLOCK_VERSION"
ok install_needs_no_cargo_after_make_and_programs_find_the_prefix

make -C "$checkout" install PREFIX=/usr DESTDIR="$PWD/package"
diff <(cd package && find . ! -type d ! -empty | LC_ALL=C sort) - <<LIST
./usr/bin/redlock
./usr/include/redlock.h
./usr/lib/libredlock.a
./usr/lib/libredlock.so
./usr/lib/libredlock.so.1
./usr/lib/pkgconfig/redlock-static.pc
./usr/lib/pkgconfig/redlock.pc
./usr/share/bash-completion/completions/redlock
./usr/share/doc/libredlock/LICENSE
./usr/share/fish/vendor_completions.d/redlock.fish
./usr/share/zsh/site-functions/_redlock
LIST
pc=$(<package/usr/lib/pkgconfig/redlock.pc)
[[ $pc == prefix=/usr$'\n'* && $pc != *rpath* ]]
ok destdir_gets_every_file_and_usr_no_rpath

make -C "$checkout" dist
mkdir unpacked
tar -xzf "$checkout/dist/libredlock-$REDLOCK_VERSION-linux-$(uname -m).tar.gz" -C unpacked --strip-components=1
compile "$PWD/unpacked"
(cd / && locks "$SCRATCH/program")
ldd program | grep -F "$PWD/unpacked"
ok the_tarball_works_where_it_is_unpacked

echo '#[no_mangle] pub extern "C" fn other() { println!("other"); }' >other.rs
rustc --crate-type staticlib -C lto -O other.rs
cc -o program lock.c -Iunpacked/include -u other libother.a unpacked/lib/libredlock.a -lpthread -ldl -lm
rm -r unpacked
locks ./program
ok the_archive_links_beside_another_rust_library

# A repository of the files as they are now, committed or not.
mkdir repository
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -c -C "$checkout" --null --ignore-failed-read -T - | tar -x -C repository
git -C repository init -q -b main
git -C repository add -A
git -C repository -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm Snapshot
cargo new -q --vcs none app
cd app
cargo add -q libredlock --git "file://$SCRATCH/repository"
guide=$checkout/docs/rust.md
while read -ra words; do "${words[@]}" -q; done < <(grep '^cargo add' "$guide" | grep -v libredlock)
mkdir src/bin
awk '/^```/ { file = $0 == "```rust" ? "src/bin/guide" ++n ".rs" : ""; next } file { print > file }' "$guide"
cargo build -q --target-dir "$checkout/target/user"
[[ $(REDLOCK_URL=$REDIS_URL "$checkout/target/user/debug/guide1") == "shipping with fence Some("* ]]
ok the_rust_guides_program_runs_with_the_crate_from_a_git_url

coproc SERVICE { REDLOCK_URL=$REDIS_URL LISTEN=127.0.0.1:0 exec "$checkout/target/user/debug/guide2"; }
service=$!
trap 'kill "$service"' EXIT
read -r _ _ address <&"${SERVICE[0]}"
ship() {
    exec 3<>"/dev/tcp/${address/://}"
    printf 'POST /orders/%s/ship HTTP/1.0\r\n\r\n' "$1" >&3
    cat <&3
}
[[ $(ship 1) == *"200 OK"*"shipped with fence Some("* ]]
[ "$(redis-cli -u "$REDIS_URL" SET order:2 theirs NX PX 60000)" = OK ]
[[ $(ship 2) == *"409 Conflict"*"is busy"* ]]
ok the_rust_guides_web_service_ships_a_free_order_and_refuses_a_busy_one

# rustls picks its provider by its features alone, so comparing them spares compiling aws-lc.
rustls_features() { cargo tree -q --invert rustls --depth 0 --format '{f}'; }
for own in "" "--no-default-features --features ring,std,tls12"; do
    cargo new -q --vcs none "$SCRATCH/tls${own:+-ring}"
    cd "$SCRATCH/tls${own:+-ring}"
    # shellcheck disable=SC2086 # They are several words.
    cargo add -q rustls@0.23 $own
    before=$(rustls_features)
    cargo add -q libredlock --git "file://$SCRATCH/repository"
    [[ $before == *tls12* && $(rustls_features) == "$before" ]]
done
ok adding_the_crate_leaves_a_services_rustls_as_it_was

echo "$passed passed, 0 failed"
