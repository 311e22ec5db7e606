#!/usr/bin/env bats
# annotate and export --to callgrind, on one run of tests/report/varied.c.

bats_require_minimum_version 1.5.0

load manual
load ../scenario/scenario

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export HOME=$PWD PROGRAM
    PROGRAM=$(realpath "$PTTOOL_BUILD/tests/report/varied")
    "$PTTOOL" record --emulate -q -- "$PROGRAM"
    # Reading the C library's DWARF would take most of each test's time.
    { echo "$PROGRAM" && ldd "$PROGRAM" | grep -o '/[^ ]*'; } | xargs realpath >files
    mkdir root
    xargs cp --parents -t root <files
    cp -r root stripped
    strip --strip-debug "stripped$PROGRAM"
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

pt() {
    "$PTTOOL" "$@" --symfs "${ROOT:-root}" --buildid-dir nowhere -i perf.data
}

# holds FILTER EXPECTED FUNCTION [OPTION...]: the filter gets the list of functions.
holds() {
    local actual

    actual=$(pt annotate --json "${@:3}" |
        jq -c "def line(\$text): .lines[] | select(.text | contains(\$text)); .functions | $1")
    echo "$actual"
    [ "$actual" = "$2" ]
}

@test "lines have counts, shares and callees, in cold parts and inlined code too" {
    run -0 pt annotate visit
    [[ $output == *"visit at varied.c:44 in varied"*"100 calls: "* ]]
    grep -E '^ +4 +[0-9.]+% +[0-9.]+% +47 +complain\(\); /\* rare' <<<"$output"
    grep -E '^ +100 +[0-9.]+% +-> spin \(inlined\)$' <<<"$output"
    holds '[.[0] | line("indirect") | .count, (.callees[] | .name, .calls)]' '[100,"odd",75,"even",25]' visit
    holds '.[0] | [(.lines | map(.total_time_ns) | add) == .total_time_ns, .total_time_ns > 0]' '[true,true]' visit
}

@test "calls and costs are those of report, and recursion counts once" {
    local keys='[.calls, .self_instructions, .total_instructions]' name

    pt report --json >report.json
    for name in main visit descend relay; do
        holds ".[] | $keys" "$(jq -c ".functions[] | select(.name == \"$name\") | $keys" report.json)" "$name"
    done
}

@test "instructions have branches, loops and targets" {
    local loops='[.[0].instructions[].loop | values | .entries, .trips]'

    holds '[.[0].instructions[] | select(.taken) | [.count, .taken]]' '[[100,4],[300,200]]' visit -a
    # The jump back from the cold part is no loop.
    holds "$loops" '[100,300]' visit -a
    holds "$loops" '[2,30]' count_down -a
    holds '[.[0].instructions[].targets[].jumps]' '[50,50]' choose -a
    run -0 pt annotate visit --instructions
    [[ $output == *"in  visit, its cold part"*"taken 4 (4%)"*"callq *%"*"-> odd"*"-> even"* ]]
    [[ $output == *"loop  300 trips, 3.0 for each of 100 entries"* ]]
}

@test "a function that is only inlined is found, and each of one name has a table" {
    holds '[.[] | .name, .calls, (line("spun") | .count)]' '["spin",100,300]' spin
    holds '[.[] | line("sink = turn") | .count]' '[50,7]' twin
    run -2 pt annotate vist
    [[ $output == *"no function named 'vist' ran"*visit* ]]
}

@test "a function outside the selection is not called missing, and --under offers no --inline" {
    run -2 pt annotate visit -S main
    [[ $output == *"'visit' ran, but not in the selected part" ]]
    run -2 pt report --function visit -S main
    [[ $output == *"'visit' ran, but not in the selected part" ]]
    run -2 pt annotate visit --under quite_unknown
    [[ $output == *"'quite_unknown' ran, unless it was inlined" ]]
}

@test "an inlined function that begins its caller's loop is called on each trip" {
    cd "$BATS_TEST_TMPDIR"
    cat >trips.c <<'END'
volatile int sink, trips = 70;
static inline void bump(void) { sink++; }
int main(void)
{
    for (int left = trips; left; left--)
        bump();
}
END
    cc -O1 -g -static -o trips trips.c
    "$PTTOOL" record --emulate -q -- ./trips
    "$PTTOOL" annotate bump | grep '^70 calls'
    "$PTTOOL" annotate main | grep -E '^ +70 .*-> bump \(inlined\)$'
}

@test "--under and --limit keep a part" {
    holds '[.[] | line("sink = turn") | .count]' '[7]' twin --under other
    holds '[.[].calls]' '[6]' odd --under descend
    run -0 pt annotate main -a -n 2
    [[ $output == *"-> visit"*"cheaper rows hidden"* && $output != *"-> other"* ]]
}

@test "without DWARF there are instructions, and without the source there are line numbers" {
    ROOT=stripped run -0 pt annotate visit
    [[ $output == *INSTRUCTION*"-> odd"*"300 trips"* ]]

    cd "$BATS_TEST_TMPDIR"
    printf 'int main(void)\r\n{\r\n\treturn 0; /* \033[2J */\r\n}\r\n' >gone.c
    cc -g -static -o gone gone.c
    "$PTTOOL" record --emulate -q -- ./gone
    "$PTTOOL" annotate main | grep -E ' 3      return 0; /\* \?\[2J \*/$'
    rm gone.c
    run -0 "$PTTOOL" annotate main
    [[ $output == *"%      3"$'\n'*"No source at $PWD/gone.c"* ]]
}

@test "a call that began before the trace counts on its caller's line" {
    local range total

    range=$(pt report --function odd --under descend --json | jq -r '.slowest[0].time_range')
    total=$(pt report --time "${range%,*}," --json | jq '.functions[] | select(.name == "main").total_instructions')
    holds '.[0].total_instructions' "$total" main --time "${range%,*},"
}

@test "where a range begins, no code is counted that never ran" {
    cd "$BATS_TEST_TMPDIR"
    gcc -static -nostdlib -o skips "$BATS_TEST_DIRNAME/../report/skips.s"
    "$PTTOOL" record --emulate -q -- ./skips
    run -0 "$PTTOOL" annotate _start --time 50%-60%
    [[ $output == *"always taken"* && $output != *nop* && $output != *syscall* ]]
}

@test "a trace without time has shares of instructions" {
    cd "$BATS_TEST_TMPDIR"
    build_scenario "$BATS_TEST_DIRNAME/pages/annotate.scenario"
    run -0 "$PTTOOL" annotate main --symfs .
    [[ $output == *"shares of its instructions"* ]]
    # An interrupt came just after the jump that was not taken.
    [[ $output == *"taken 1 (50%)"* ]]
    run -2 "$PTTOOL" export --to callgrind --weight time --symfs .
}

@test "callgrind's format has Valgrind's counts for each line and call" {
    local read=(awk -v object="$PROGRAM" -f "$BATS_TEST_DIRNAME/../report/callgrind.awk")

    valgrind -q --tool=callgrind --compress-pos=no --callgrind-out-file=theirs "$PROGRAM"
    pt export --to callgrind -o ours
    "${read[@]}" ours | sort >ours.sums
    grep -q 'varied.c:50 odd 75$' ours.sums
    # Valgrind takes the jumps to a cold part and back for calls.
    diff <("${read[@]}" theirs | grep -Ev ':4[6-8] visit(.cold)? ' | sort) ours.sums
}

@test "callgrind's format has one entry for a line's calls to a function" {
    cd "$BATS_TEST_TMPDIR"
    cat >paths.c <<'END'
volatile int sink;
void callee(void) { sink = 0; }
int main(void)
{
    for (int turn = 0; turn < 70; turn++) {
        if (turn % 2)
            sink++;
        callee();
    }
}
END
    cc -O0 -g -static -o paths paths.c
    "$PTTOOL" record --emulate -q -- ./paths
    [ "$("$PTTOOL" export --to callgrind --under main | grep '^calls=')" = 'calls=70 2' ]
}

@test "callgrind's format is the same with any number of jobs" {
    "$PTTOOL" export --to callgrind --weight time --jobs 1 -o alone
    "$PTTOOL" export --to callgrind --weight time --jobs 5 | cmp alone -
}

@test "callgrind_annotate finds the totals of report" {
    local total

    pt export --to callgrind --weight time -o timed
    callgrind_annotate --inclusive=yes --threshold=100 --auto=no --show-percs=no timed | tr -d , >inclusive
    for total in main descend relay; do
        grep -E "^ *$(pt report --json | jq -r ".functions[] | select(.name == \"$total\")
            | \"\(.total_time_ns) +\(.total_instructions)\"") +.*:$total " inclusive
    done
    grep -q '\[system call: mmap\]' inclusive
    run -0 pt export --to callgrind --under other
    [ "$(grep -c '^fn=' <<<"$output")" = 2 ]
    run -2 pt export --to callgrind --inline
}

@test "the manual's example prints what it shows" {
    cd "$BATS_TEST_TMPDIR"
    example pttool-annotate.md Examples c >digits.c
    run_example pttool-annotate.md Examples >printed
    shows_example printed pttool-annotate.md Examples
}
