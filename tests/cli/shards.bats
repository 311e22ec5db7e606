#!/usr/bin/env bats
# A shard's shortcut past the trace before its part, and what rules one out.

bats_require_minimum_version 1.5.0
load ../scenario/scenario

# record [NUMBER STATEMENTS]...: 40 PSBs, with more statements after those that are named.
record() {
    local page=$BATS_TEST_TMPDIR/page extra=() number places=(main other)

    while (($#)); do
        extra[$1]=$2
        shift 2
    done
    {
        printf '%s\n' '== program bin/app' 'function main' 'jz main' 'jmp rax' \
            'function other' 'jz other' 'jmp rax' '== program lib/gone at=0x700000' \
            'function away' 'jmp rax' '== recording' 'set mtc=0' 'exec app; mmap gone'
        for ((number = 1; number <= 40; number++)); do
            echo "psb+ tsc=${number}000000 ip=${places[number % 2]}"
            printf 'tnt TTTTTT\n%.0s' {1..20}
            echo "tnt N; ${extra[number]:-pad 1}; tip ${places[1 - number % 2]} bits=64"
        done
    } >"$page"
    build_scenario "$page"
    rm lib/gone
}

# shards_join COUNT [OPTION...]: of four shards, that many take a shortcut.
shards_join() {
    local command=("$PTTOOL" script --symfs . --ns --itrace=be "${@:2}") shard

    "${command[@]}" >whole 2>/dev/null
    for shard in 1 2 3 4; do
        PTTOOL_TEST_CHUNKS=every-psb "${command[@]}" --shard "$shard/4"
    done >joined 2>notes
    cmp whole joined
    [[ $(grep -c 'took a shortcut' notes) == "$1" ]]
}

@test "shards of a plain trace take shortcuts, unless a line depends on earlier ones" {
    record
    shards_join 3
    shards_join 0 --reltime
    shards_join 0 --itrace=i7i
}

@test "a shard that meets a missing file starts again, and goes on where it was" {
    record 2 'tip away' 3 'tip away' 4 'tip away' 38 'tip away'
    shards_join 2
    [[ $(grep -c 'trace error' whole) == 2 ]]
    "$PTTOOL" pack --symfs . -o run.ptpack
    shards_join 2 -i run.ptpack
}

@test "a time that is too late, long before a shard, rules out its shortcut" {
    record 2 'tsc 900000000'
    shards_join 0
}
