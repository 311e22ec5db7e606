#!/usr/bin/env bats

bats_require_minimum_version 1.5.0
load ../scenario/scenario

setup() {
    build_scenario "$BATS_TEST_DIRNAME/pages/packets.scenario"
}

# The items alone, without status updates.
items() {
    "$PTTOOL" query "$@" | grep -v '(status)' | sed 's/.*  //' | paste -sd';'
}

@test "query prints the place, the time and the item" {
    run -0 "$PTTOOL" query -C 0
    diff - <(echo "$output") <<'END'
cpu0          1f      0.000001000  cbr ratio=10 (status)
cpu0          23      0.000001000  exec_mode bits=64 (status)
cpu0          29      0.000001000  enabled ip=0x401000
cpu0          27      0.000001000  exec_mode ip=0x401000 bits=64
cpu0          2e      0.000001000  taken
cpu0          2e      0.000001000  not_taken
cpu0          31      0.000001050  indirect ip=0x401020
cpu0          38      0.000001050  not_taken
cpu0          58      0.000002000  cbr ratio=10 (status)
cpu0          5c      0.000002000  exec_mode ip=0x401040 bits=64 (status)
cpu0          67      0.000002000  disabled
END
}

@test "query works around the errata of the recording's CPU" {
    [[ $(items -C 1) == 'ptwrite payload=0x7 size=8;overflow ip=0x401030 erratum=SKD010;taken' ]]
    [[ $(items -C 1 --no-errata) == *';overflow;error unexpected TIP' ]]
}

@test "an overflow is counted on stderr, and fails only --strict" {
    run -0 --separate-stderr "$PTTOOL" query
    # shellcheck disable=SC2154
    [[ $stderr == 'pttool: perf.data: trace errors: 0, overflows: 1' ]]
    run -3 "$PTTOOL" query --strict
    run -0 "$PTTOOL" query --strict -C 0
}

@test "query joins buffers, overlapping snapshots and pipes" {
    [[ $(items -i - < <(cat pipe.data)) == 'enabled ip=0x401000;taken;not_taken;disabled' ]]
    [[ $(items -i snapshot.data) == 'indirect ip=0x401001;indirect ip=0x401002;indirect ip=0x401003' ]]
    [[ $(items -i samples.data) == 'indirect ip=0x401001;indirect ip=0x401003' ]]
}

@test "query shows no trace twice" {
    local once='indirect ip=0x401001;indirect ip=0x401002;indirect ip=0x401003'
    [[ $(items -i overlapping-samples.data) == "$once" ]]
    [[ $(items -i - < <(cat untimed-samples.data)) == "$once" ]]
    [[ $(items -i empty-snapshot.data) == "$once" ]]
}

@test "query starts from an offset, or from the end" {
    [[ $(items -C 0 --offset 1) == disabled ]]
    [[ $(items -i snapshot.data --tail 1) == 'indirect ip=0x401002;indirect ip=0x401003' ]]
    [[ $(items -i snapshot.data --tail 9) == "$(items -i snapshot.data)" ]]
    [[ $(items -i snapshot.data --tail 0) == "$(items -i snapshot.data)" ]]
    run -2 "$PTTOOL" query --tail 1 --offset 1
}

@test "query and dump warn of a selection that keeps no trace" {
    run -0 "$PTTOOL" query -C 99
    [ "$output" = 'pttool: warning: perf.data: no trace was recorded for -C 99' ]
    run -0 "$PTTOOL" query -i snapshot.data --tid 1
    [ "$output" = 'pttool: warning: snapshot.data: no trace was recorded for --tid 1' ]
    run -0 "$PTTOOL" dump -C 0 --tid 1
    [[ $output == *'no trace was recorded for -C 0 --tid 1'* ]]
    run -0 "$PTTOOL" query -C 0,99
    [[ $output != *'no trace'* ]]
}

@test "a raw trace takes its clocks and CPU from options, and shows ticks" {
    printf '\x02\x82%.0s' {1..8} >raw.pt
    # TSC 1000, CBR 10, PSBEND, CYC 20, OVF, TIP.PGD, and a TIP that the file's end cuts short
    printf '\x19\xe8\x03\0\0\0\0\0\x02\x03\x0a\0\x02\x23\xa3\x02\xf3\x01\x2d' >>raw.pt
    run -0 "$PTTOOL" query --pt raw.pt --nom-freq 20 --cpu-model 6/92
    [[ ${lines[1]} =~ ^\ +1f\ +1040\ \ overflow\ erratum=APL11$ ]]
    [[ ${lines[2]} == *'error the trace ends inside a packet' ]]
    [[ $(items --pt raw.pt) == 'overflow lost_cyc=1;error unexpected TIP.PGD' ]]
}

@test "query refuses a recording without Intel PT" {
    run -2 "$PTTOOL" query -i plain.data
    [[ $output == 'pttool: plain.data: holds no Intel PT trace' ]]
}
