#!/usr/bin/env bash
# C, PHP, Go and Python add to one counter at once: first without the lock, then with it.
# Then a paused holder loses an update in SQLite: with the lock alone, but not with the table of fences.
# `make demo` runs this with the library staged and a Redis of its own.
set -euo pipefail
cd "$(dirname "$0")"
times=300
expected=$((4 * times))

read -ra flags < <(pkg-config --cflags --libs redlock)
cc -o "$SCRATCH/add-c" add.c "${flags[@]}"
go -C go build -buildvcs=false -o "$SCRATCH/add-go" .

race() {
    local arguments=("$REDIS_URL" "$SCRATCH/counter" "$times" "$1") workers=() worker failed=
    printf '%9d' 0 >"$SCRATCH/counter"
    "$SCRATCH/add-c" "${arguments[@]}" & workers+=($!)
    php add.php "${arguments[@]}" & workers+=($!)
    "$SCRATCH/add-go" "${arguments[@]}" & workers+=($!)
    PYTHONPATH=../../bindings/python/src ../../build/python/cffi/bin/python add.py "${arguments[@]}" & workers+=($!)
    for worker in "${workers[@]}"; do wait "$worker" || failed=yes; done
    [ -z "$failed" ] || { echo "A worker failed." >&2; exit 1; }
    count=$(($(<"$SCRATCH/counter")))
    printf '%-18s %d of %d, %d lost\n' "$2" "$count" "$expected" $((expected - count))
}

echo "C, PHP, Go and Python each add 1 to a shared counter $times times."
race unlocked "Without the lock:"
race locked "With the lock:"
[ "$count" -eq "$expected" ] || { echo "The lock lost an update." >&2; exit 1; }

printf '\n%s\n' "Two PHP holders each add 1 to a counter in SQLite, and the first is paused."
echo "With the lock alone:"
php pause.php "$REDIS_URL" "$SCRATCH/lock.sqlite" lock
echo "With the table of fences:"
php pause.php "$REDIS_URL" "$SCRATCH/table.sqlite" table
