#!/usr/bin/env bats
# The pages that teach PT, Documentation/decoding.md and time.md, show what is so, and the paths
# in those and the pages for developers exist.

load manual
load ../scenario/scenario

setup() {
    SOURCE=$BATS_TEST_DIRNAME/../..
    export PATH=${PTTOOL%/*}:$PATH
}

# listings_are_exact NAME: each command of NAME.md prints just the lines below it, on the files of
# NAME.scenario. A line `...` stands for any lines, and spaces at the end of a line do not count.
listings_are_exact() {
    local line pattern

    build_scenario "$BATS_TEST_DIRNAME/pages/$1.scenario"
    example "$1.md" '.*' console >shown
    [ -s shown ]
    grep '^\$ ' shown | while IFS= read -r line; do
        echo "$line"
        bash -c "${line#\$ }" </dev/null || echo "status $?"
    done | sed 's/ *$//' >printed

    # One pattern for the whole page, with an @ for each newline. A `...` ends at the next command.
    pattern=$(sed 's/[][\\.*^$+?(){}|]/\\&/g; s/^\\.\\.\\.$/[^$]*/' shown | tr '\n' @)
    tr '\n' @ <printed | grep -Eqx -e "$pattern" || { diff shown printed; false; }
}

@test "the listings of How PT is decoded are what the commands print" {
    listings_are_exact decoding
}

@test "the listings of Time in a trace are what the commands print" {
    listings_are_exact time
}

@test "a PSB on the way changes no branch" {
    build_scenario "$BATS_TEST_DIRNAME/pages/decoding.scenario"
    pttool script --itrace=be -F flags,ip,addr >without
    pttool script -i psb.data --itrace=be -F flags,ip,addr | diff without -
    grep -q return without
}

@test "How PT is decoded names every state of the decoder" {
    mapfile -t states < <(sed -n 's/^ *STATE_\([A-Z_]*\),.*/\1/p' "$SOURCE/decoder/flow/state.h")
    [ "${#states[@]}" -gt 5 ]
    for state in "${states[@]}"; do
        grep -qw "$state" "$SOURCE/Documentation/decoding.md" || ! echo "it lacks $state"
    done
}

@test "the source files that the pages point to exist" {
    cd "$SOURCE"
    mapfile -t files < <(grep -ohE '\b(cmd|decoder|synth|output|tests)/[a-z0-9_/-]+\.[a-z]+' \
        Documentation/{architecture,decoding,extending,time}.md)
    [ "${#files[@]}" -gt 10 ]
    ls -- "${files[@]}"
}
