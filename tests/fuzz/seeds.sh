#!/bin/bash
# seeds.sh FUZZER FOLDER: writes that fuzzer's first inputs, made by the project's own writers.
set -eu
shopt -s nullglob

fuzzer=$1 corpus=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Builds every scenario, and keeps its small files that start with the given pattern.
from_scenarios() {
    local page file

    for page in tests/scenario/*/*.scenario tests/cli/pages/*.scenario; do
        rm -rf "$work/page"
        "$PTTOOL_BUILD/tests/scenario/scenario" build "$page" "$work/page"
        while IFS= read -r -d '' file; do
            if head -c 64 "$file" | tr -d '\0' | LC_ALL=C grep -qaE "^($1)"; then
                cp "$file" "$corpus/seed-$(cksum <"$file" | cut -d' ' -f1)"
            fi
        done < <(find "$work/page" -type f -size -32k -print0)
    done
}

case $fuzzer in
recording) from_scenarios PERFILE2 ;;
symbols) from_scenarios $'\x7fELF|[0-9a-f]+ [0-9a-zA-Z]+ ' ;;
*) "$PTTOOL_BUILD/tests/fuzz/seeds" "$fuzzer" "$corpus" ;;
esac
