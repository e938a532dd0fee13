#!/usr/bin/env bash
# Installs the Python package in each way, and takes a lock outside the checkout.
# It runs under scripts/with-redis.sh, after `make wheel`.
set -euo pipefail
checkout=$PWD
unset REDLOCK_LIBRARY PYTHONPATH
cd "$SCRATCH"
python3 -m venv env

try() {
    env/bin/pip install --quiet --disable-pip-version-check "$2"
    [ "$(env/bin/python "$checkout/tests/packages/lock.py" "$REDIS_URL")" = "holding order:42" ]
    env/bin/pip uninstall --quiet --yes libredlock
    echo "ok Python locks, installed from $1"
}

try "the wheel" "$checkout/dist/libredlock-$REDLOCK_VERSION-py3-none-linux_$(uname -m).whl"
try "the checkout" "$checkout"
# This builds the library from nothing, so it does without the optimiser.
MAKEFLAGS=PROFILE=quick try "the last commit's git URL" "git+file://$checkout"
