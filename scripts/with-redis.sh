#!/usr/bin/env bash
# Usage: with-redis.sh COMMAND...
# Runs the command beside a private $REDIS_SERVER, which it then stops. The command
# gets REDIS_URL, REDIS_PORT, REDIS_SOCKET, REDIS_PID and a folder, SCRATCH.
set -euo pipefail
SCRATCH=$(mktemp -d)
REDIS_SOCKET=$SCRATCH/redis.sock
REDIS_PID=

clean_up() {
    # It has nothing to save, and a test may have left it stopped.
    [ -z "$REDIS_PID" ] || { kill -KILL "$REDIS_PID" && wait "$REDIS_PID"; } 2>/dev/null || true
    rm -rf "$SCRATCH"
}
trap clean_up EXIT

# The server exits if the port is taken, so its own log says whether it is ours.
start() {
    REDIS_PORT=$((10000 + RANDOM % 2000))
    : >"$SCRATCH/redis.log"
    "${REDIS_SERVER:-redis-server}" --bind 127.0.0.1 --port "$REDIS_PORT" --save '' \
        --unixsocket "$REDIS_SOCKET" --dir "$SCRATCH" >>"$SCRATCH/redis.log" 2>&1 &
    REDIS_PID=$!
    until grep -qi 'ready to accept connections' "$SCRATCH/redis.log"; do
        kill -0 "$REDIS_PID" 2>/dev/null || { REDIS_PID=; return 1; }
        sleep 0.02
    done
}

for _ in {1..10}; do start && break; done
if [ -z "$REDIS_PID" ]; then
    echo "${REDIS_SERVER:-redis-server} did not start:" >&2
    cat "$SCRATCH/redis.log" >&2
    exit 1
fi
export REDIS_URL=redis://127.0.0.1:$REDIS_PORT REDIS_PORT REDIS_SOCKET REDIS_PID SCRATCH
"$@"
