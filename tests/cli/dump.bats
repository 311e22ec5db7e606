#!/usr/bin/env bats

bats_require_minimum_version 1.5.0
load ../scenario/scenario

setup() {
    build_scenario "$BATS_TEST_DIRNAME/pages/packets.scenario"
}

# The last column of the packet lines.
packets() {
    "$PTTOOL" dump "$@" | grep -E '^\.  [0-9a-f]{8}:' | cut -c63- | paste -sd';'
}

@test "dump shows records, and packets after theirs" {
    run -0 "$PTTOOL" dump
    [[ $output == *'PERF_RECORD_COMM exec: app:100/100'* ]]
    [[ $output == *'  TSC:CTC numerator   10'* ]]
    [[ $output == *'cpu: 1
. ... Intel Processor Trace data: size '*' bytes
.  00000000:  02 82 02 82 02 82 02 82 02 82 02 82 02 82 02 82 PSB
.  00000010:  19 dc 05 00 00 00 00 00                         TSC 0x5dc'* ]]
}

@test "script -D is dump" {
    diff <("$PTTOOL" dump) <("$PTTOOL" script -D)
}

@test "dump reads a compressed pipe, and the trace inside samples" {
    [[ $(packets -i - < <(cat pipe.data)) == *'TIP.PGE 0x401000;TNT T (1);'*'TNT N (1);TIP.PGD no ip'* ]]
    [[ $(packets -i samples.data) == *'TIP 0x1001'*'PSB'*'TIP 0x1003'* ]]
}

@test "dump starts at the first PSB from an offset in the trace or the file" {
    local rest
    rest=$(packets -C 0 --offset 1)
    [[ $rest == 'PSB;TSC 0x7d0;'*'TIP.PGD no ip'* ]]

    local last_buffer
    last_buffer=$("$PTTOOL" dump | grep 'PERF_RECORD_AUXTRACE ' | tail -1 | cut -d' ' -f1)
    [[ $(packets --file-offset "$last_buffer") == "TNT N (1);$rest" ]]
    [[ $(packets --file-offset $((last_buffer + 49))) == "$rest" ]]
}

@test "an offset past the end of every trace gets a warning" {
    run -0 "$PTTOOL" dump --offset 0x100000
    [[ $output == 'pttool: warning: perf.data: --offset is past the end: its longest trace has '* ]]
}

@test "dump can leave out packets, and show the bytes of records" {
    [[ -z $(packets --no-packets) ]]
    "$PTTOOL" dump --hex | grep -E '^\.  0010:  61 70 70 00 .* app\.'
}

@test "a raw trace is dumped past a bad byte, with no padding added" {
    printf '\x02\x82%.0s' {1..8} >raw.pt
    printf '\x05\x06\xd9\x00\x01' >>raw.pt
    [[ $(packets --pt raw.pt) == 'PSB;Bad packet!;TNT T (1);TRIG IP:0 MULT:0 TRBV 0x1' ]]
    "$PTTOOL" dump --pt raw.pt | tail -1 | grep '^\.  00000012:  d9 00 01  '
}

@test "dump reports a missing file and a full disk" {
    run -2 "$PTTOOL" dump -i absent
    [[ $output == 'pttool: absent: '* ]]
    # shellcheck disable=SC2016
    run -2 bash -c '"$PTTOOL" dump >/dev/full'
    [[ $output == *'No space left'* ]]
}
