#!/usr/bin/env bats
# Large recordings stay under 256 MiB resident.

bats_require_minimum_version 1.5.0
load ../fuzz/caps

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    export HOME=$PWD
    # Under the sanitizers, only enough to leave the heap for the temporary file.
    SHARE=$(sanitized && echo 8 || echo 1)
}

large() { "$PTTOOL_BUILD/tests/limits/large" "$@"; }

# counts LINES PATTERN ARGUMENT...: pttool prints so many such lines, within the cap.
counts() {
    resident_under_cap "${@:3}" | grep -c "$2" >count
    [ "$(<count)" = "$1" ]
}

@test "a build of 80,000 processes with a million mappings, each version of them in use" {
    large processes $((80000 / SHARE)) >perf.data
    counts $((80000 * 12 / SHARE)) leaf script --strict --symfs . --itrace=be -F ip,sym
}

@test "the report of a build" {
    large processes $((40000 / SHARE)) >perf.data
    resident_under_cap report --strict --symfs . --json >report.json
    jq -e ".functions[] | select(.name == \"leaf\") | .calls == 40000 * 12 / $SHARE" report.json
}

@test "without a temporary folder, old mappings stay in memory" {
    large processes 8000 >perf.data
    TMPDIR=/no/folder counts 96000 leaf script --symfs . --itrace=be -F ip,sym 2>errors
    grep -q '/no/folder: .*using more memory instead' errors
}

@test "16,384 threads and 8,192 CPUs, all running at once" {
    large threads 16384 >perf.data
    counts 32768 leaf script --strict --symfs . --itrace=be -F ip,sym
    resident_under_cap report --strict --symfs . --json >report.json
    jq -e '.functions[] | select(.name == "leaf") | .calls == 32768' report.json
    large cpus 8192 >perf.data
    counts 16384 leaf script --strict --symfs . --itrace=be -F ip,sym
}

@test "400 MB in small buffers, decoded or skipped" {
    local count=$((12000 / SHARE))

    large buffers "$count" >perf.data
    counts "$count" leaf script --strict --symfs . --itrace=be -F ip,sym
    counts 10 leaf script --strict --symfs . --itrace=be -F ip,sym \
        --time "0.$(printf %06d $((count - 10))),"
}

# piped_like_a_file FILE LINES: from a pipe, it gives the same lines in little more memory.
piped_like_a_file() {
    local options=(script --symfs . --itrace=be --jobs 1) allowed

    resident_under_cap "${options[@]}" -i "$1" >expected
    allowed=$(($(<"$BATS_TEST_TMPDIR/peak") + (32 << 10)))
    resident_under_cap "${options[@]}" -i - < <(cat "$1") >piped
    sanitized || (($(<"$BATS_TEST_TMPDIR/peak") < allowed))
    cmp expected piped
    [ "$(grep -c leaf piped)" = "$2" ]
}

@test "the trace of a pipe without rounds waits in temporary files, or else in memory" {
    large buffers 2000 | cat >stream
    piped_like_a_file stream 4000
    TMPDIR=/no/folder "$PTTOOL" script --symfs . --itrace=be < <(cat stream) 2>errors | cmp - piped
    [[ $(<errors) == *'/no/folder: '*'using more memory instead' && $(wc -l <errors) == 1 ]]
}

@test "one buffer of 48 MiB in a pipe, whole or cut short" {
    local size_at

    size_at=$(($(large buffers 0 | wc -c) + 8))
    large buffers 1 | cat >stream
    printf '\3' | dd of=stream bs=1 seek=$((size_at + 3)) conv=notrunc status=none
    truncate -s +48M stream
    piped_like_a_file stream 2
    run -3 --separate-stderr "$PTTOOL" script --strict --symfs . --itrace=be < <(head -c 1M stream)
    # shellcheck disable=SC2154 # bats sets stderr
    [[ $output == "$(<piped)" && $stderr == *'cut short in the middle of a record'* ]]
    run -2 prlimit --fsize=1000000 "$PTTOOL" script --symfs . < <(cat stream)
    [[ $output == *'cannot copy its trace to a temporary file: File too large' ]]
}

@test "a million text pokes" {
    large text-pokes $((1000000 / SHARE)) | counts $((1000000 / SHARE)) event script -F event
}

@test "more code than the decoder keeps" {
    large blocks 4000000 >perf.data
    counts 4 instructions script --strict --symfs . --itrace=i1000000ie -F event
    sanitized || resident_under_cap script --strict --symfs . --itrace=e
}
