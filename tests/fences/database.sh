#!/usr/bin/env bash
# Usage: database.sh postgresql|mariadb
# Runs a private server until this script's input ends or it gets SIGTERM. Once the
# server is ready, it prints the path of its socket. The user "root" needs no password.
set -euo pipefail
folder=$(mktemp -d /tmp/redlock-db-XXXXXX)
cd "$folder"
touch log
server=

clean_up() {
    # It has nothing to save. PostgreSQL must be left time to stop its own children.
    [ -z "$server" ] || { kill "-$stop" "$server" && wait "$server"; } 2>/dev/null || true
    rm -rf "$folder"
}
trap clean_up EXIT
trap exit TERM INT

fail() {
    echo "$1 did not start:" >&2
    cat log >&2
    exit 1
}

# Neither server runs as root.
launch=(setpriv --pdeathsig QUIT)
if [ "$(id -u)" -eq 0 ]; then
    chown nobody .
    launch+=(--reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

case $1 in
postgresql)
    PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    stop=QUIT socket=$folder/.s.PGSQL.5432 ready='ready to accept connections'
    "${launch[@]}" initdb --no-sync --no-locale --encoding UTF8 --auth trust --username root data >log 2>&1 || fail "$1"
    PGPORT=5432 "${launch[@]}" postgres -D data -k "$folder" -c listen_addresses= -c fsync=off >log 2>&1 &
    ;;
mariadb)
    PATH=$PATH:/usr/sbin
    stop=KILL socket=$folder/mariadb.sock ready='ready for connections'
    # Without users to check, it needs no system tables, which take seconds to install.
    "${launch[@]}" mkdir data
    "${launch[@]}" mariadbd --no-defaults --datadir="$folder/data" --socket="$socket" --skip-networking \
        --skip-grant-tables --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0 >log 2>&1 &
    ;;
esac
server=$!

until grep -q "$ready" log; do
    kill -0 "$server" 2>/dev/null || fail "$1"
    sleep 0.05
done
echo "$socket"
while read -r _; do :; done
