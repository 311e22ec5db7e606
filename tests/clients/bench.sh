#!/usr/bin/env bash
# Times each client, start to finish, through the perf in $PERF and through $PTTOOL, and prints a
# Markdown table. LENGTH sets the size of the workload, and RUNS how many runs the best is taken of.
set -euo pipefail

# shellcheck source=tests/clients/clients.bash
source "$(realpath "${0%/*}")/clients.bash"

# best_time FOLDER CLIENT: microseconds.
best_time() {
    local best=0 start elapsed

    for ((run = 0; run < ${RUNS:-3}; run++)); do
        rm -f profile*
        start=${EPOCHREALTIME/[.,]/}
        through "$1" "$2" profile >log 2>&1 || { cat log >&2; return 1; }
        elapsed=$((${EPOCHREALTIME/[.,]/} - start))
        if ((best == 0 || elapsed < best)); then best=$elapsed; fi
    done
    echo "$best"
}

# row NAME CLIENT
row() {
    local real ours

    real=$(best_time real "$2")
    ours=$(best_time pttool "$2")
    awk -v name="$1" -v real="$real" -v ours="$ours" 'BEGIN {
        printf "| %s | %.2f s | %.2f s | %.1fx |\n", name, real / 1e6, ours / 1e6, real / ours }'
}

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
prepare "${LENGTH:-50000}"

echo '| Client | Through perf | Through pttool | Speed-up |'
echo '|---|---|---|---|'
row perf2bolt bolt_client
row 'llvm-profgen, with its script step' profgen_client
row "AutoFDO's inject step" autofdo_injection
