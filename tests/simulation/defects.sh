#!/usr/bin/env bash
# Usage: defects.sh [PART OF A DEFECT'S NAME]
# Fails unless the very runs of `make test-simulation` catch each defect of defects-list.sh,
# by the promise named there, and the run that catches it passes without it.
#
# A defect in the Lua needs no build: the model swaps the file's text as it loads a script.
# Those in the Rust all go into one copy of the source, each behind a switch.
# shellcheck disable=SC2317 # The list calls the steps through `defect`.
set -euo pipefail
only=${1:-}
sound=target/debug/simulate
copy=build/defects
planted=0 missed=0 switches=0

# each STEP: calls it for each chosen defect, whose fields it finds in these variables.
each() {
    local step=$1 name promise scenarios file text replacement
    defect() {
        name=$1 promise=$2 scenarios=$3 file=src/$4 text=$5 replacement=$6
        [[ $name != *"$only"* ]] || "$step"
    }
    # shellcheck source=tests/simulation/defects-list.sh
    . tests/simulation/defects-list.sh
}

# replaced FILE NEW: prints the file with NEW in place of the defect's marked text.
replaced() {
    local source whole=${text/«/}
    whole=${whole/»/} source=$(<"$1")
    if [[ $source != *"$whole"* || ${source#*"$whole"} == *"$whole"* ]]; then
        echo "$name: $file does not have this exactly once: $whole" >&2
        return 1
    fi
    printf '%s\n' "${source/"$whole"/"${text%%«*}$2${text##*»}"}"
}

plant() {
    if [[ $file == *.lua ]]; then
        replaced "$file" '' >/dev/null
    else
        local marked=${text#*«} source
        source=$(replaced "$copy/$file" "(if crate::is_planted(\"$name\") { $replacement } else { ${marked%»*} })")
        printf '%s\n' "$source" >"$copy/$file"
        switches=$((switches + 1))
    fi
}

# Under another name, it shares the compiled dependencies and overwrites nothing.
build_copy() {
    sed -i 's/^name = "simulate"/name = "defective"/' $copy/tests/simulation/Cargo.toml
    cat >>$copy/tests/simulation/src/main.rs <<'RUST'
fn is_planted(name: &str) -> bool {
    static DEFECT: std::sync::OnceLock<Option<String>> = std::sync::OnceLock::new();
    DEFECT.get_or_init(|| std::env::var("DEFECT").ok()).as_deref() == Some(name)
}
RUST
    sed -i '1i #![allow(warnings)]' $copy/tests/simulation/src/main.rs
    # Unoptimised, since it is built for longer than it runs.
    cargo build -q --locked --manifest-path $copy/Cargo.toml --target-dir target --workspace \
        --features cli --bin defective --config profile.dev.package.simulation.opt-level=0
}

hunt() {
    local defective=(target/debug/defective) failure
    [[ $file != *.lua ]] || defective=("$sound" --replace-lua "$(<"$file")" "$(replaced "$file" "$replacement")")
    failure=$(DEFECT=$name "${defective[@]}" --suite --only "$scenarios" 2>&1 | grep '^FAILED' || true)
    planted=$((planted + 1))
    if [[ $failure =~ SEED=([0-9]+)\ RUNS=1\ ONLY=([^\)]+)\):\ ($promise): ]] &&
        "$sound" --seed "${BASH_REMATCH[1]}" --only "${BASH_REMATCH[2]}" >/dev/null; then
        echo "caught: $name: ${BASH_REMATCH[3]} in ${BASH_REMATCH[2]}, seed ${BASH_REMATCH[1]}"
    else
        echo "MISSED: $name${failure:+: $failure}"
        missed=$((missed + 1))
    fi
}

rm -rf $copy && mkdir -p $copy
git ls-files -z --cached --others --exclude-standard Cargo.* build.rs src tests benches examples |
    tar --null -T - --format=posix -c | tar -x -C $copy
each plant
[[ $switches -eq 0 ]] || build_copy
each hunt
echo "$planted defects planted, $missed missed"
[[ $planted -gt 0 && $missed -eq 0 ]]
