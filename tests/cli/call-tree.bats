#!/usr/bin/env bats
# --tree, --under, --inline and why a call was slow, on one run of tests/report/mixed.cc.

bats_require_minimum_version 1.5.0

load manual

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export HOME=$PWD
    "$PTTOOL" record --emulate -q -- "$PTTOOL_BUILD/tests/report/mixed"
    # Reading the C library's DWARF would take most of each test's time.
    mkdir -p "root$PTTOOL_BUILD/tests/report"
    cp "$PTTOOL_BUILD/tests/report/mixed" "root$PTTOOL_BUILD/tests/report"
    ldd "$PTTOOL_BUILD/tests/report/mixed" | grep -o '/[^ ]*' | xargs realpath | xargs cp --parents -t root
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

pt() {
    "$PTTOOL" "$@" --symfs root -i perf.data
}

# holds FILTER EXPECTED [OPTION...]
holds() {
    local actual

    actual=$(pt report --json "${@:3}" | jq -c "def f(\$name): .functions[] | select(.name == \$name); $1")
    echo "$actual"
    [ "$actual" = "$2" ]
}

# The calls and own instructions of each name, from the list under a key.
by_name() {
    jq -S "[.$1[] | select(.name and (.self_instructions // .instructions) + .calls > 0) | select(${2:-true})]
        | group_by(.name) | map({(.[0].name): [(map(.calls) | add), (map(.self_instructions // .instructions) | add)]})
        | add | with_entries(select(.value[1] > 0))"
}

@test "both trees add up to the table, with inlined functions and without" {
    for inline in --no-inline --inline; do
        table=$(pt report --json "$inline" | by_name functions)
        [ "$(pt report --json --tree "$inline" | by_name tree)" = "$table" ]
        [ "$(pt report --json --tree=callers -n 2000 --under main "$inline" | by_name tree '.depth == 0' | jq .store)" = "$(jq .store <<<"$table")" ]
    done
}

@test "the tree of callers splits a function by who called it" {
    holds '[.tree[] | select(.depth == 1) | [.name, .calls]]' '[["rebuild",3000],["digest",200],["main",1]]' \
        --tree=callers --inline -S store -n 0
}

@test "a short tree of callers has several functions, and not one long stack" {
    holds '[(.tree | length), ([.tree[] | select(.depth == 0)] | length >= 4)]' '[8,true]' --tree=callers -n 8
}

@test "the tree folds small branches, and --limit counts those that it shows" {
    run -0 pt report --tree --under main
    grep -E '^ +3000 .* store$' <<<"$output"
    [[ $output == *'Small branches are folded'* ]]
    folded=${#lines[@]}
    run -0 pt report --tree --under main --limit 0
    [[ $output != *'Small branches'* && ${#lines[@]} -gt $((2 * folded)) ]]
    holds '[.tree[] | .name // .thread]' '["mixed","main","serve"]' --tree --under main --limit 3
    run -2 pt report --tree=sideways
    run -2 pt report --tree --function serve
    run -2 pt report --tree --sort ipc
}

@test "--under keeps just a function's total, in the report and in every export" {
    total=$(pt report --json | jq -c '.functions[] | select(.name == "serve") | [.total_instructions, .total_time_ns]')
    holds '[.instructions, .time_ns]' "$total" --under serve
    holds '[.instructions, .time_ns]' "$total" --under serve --tree
    holds 'f("store").calls' 3000 --under serve
    [ "$(pt export --to folded --under serve | awk '/^mixed;serve[; ]/ { sum += $NF; next } { exit 1 } END { print sum }')" = "$(jq '.[0]' <<<"$total")" ]
    pt export --to flamegraph --under serve | grep -q "<title>all ($(jq '.[0]' <<<"$total") instr"
    [ "$(pt export --to perfetto --under serve | grep -ac scramble)" = 0 ]
    pt export --to lcov --missing-sources --under hash >"$BATS_TEST_TMPDIR/lcov"
    grep -qx 'FNDA:200,store' "$BATS_TEST_TMPDIR/lcov"
    grep -qx 'FNDA:100,hash' "$BATS_TEST_TMPDIR/lcov"
    grep -qx 'FNDA:0,main' "$BATS_TEST_TMPDIR/lcov"
    run -2 pt export --to lcov --under servr
    [[ $output == *"no function named 'servr' ran; did you mean 'serve'?"* ]]
}

@test "inlined functions have the instructions that addr2line gives them" {
    python3 "$BATS_TEST_DIRNAME/../report/inlined.py" "$PTTOOL" "$PTTOOL_BUILD/tests/report/mixed"
}

@test "inlined functions have calls and totals, and change no other function's" {
    local real='[f("hash", "serve", "main", "store") | [.calls, .total_instructions]]'

    holds '[f("digest", "scramble").calls]' '[100,100]' --inline
    holds "$real" "$(pt report --json | jq -c "def f(\$name): .functions[] | select(.name == \$name); $real")" --inline
    total=$(pt report --json --inline | jq '.functions[] | select(.name == "digest").total_instructions')
    holds .instructions "$total" --inline --under digest
    holds '[.functions[0].total_instructions, .latency.calls, .callers[0].name]' "[$total,100,\"hash\"]" \
        --inline --function digest
    holds '.slowest[0].why[0] | [.kind, .name]' '["callee","scramble"]' --inline --function digest
    pt export --to perfetto --inline --under hash | grep -aq scramble
    run -2 pt export --to lcov --inline
}

@test "a tiny inlined function has the table's time under --under too" {
    local time='.functions[] | select(.name == "bump").total_time_ns' table under

    cd "$BATS_TEST_TMPDIR"
    cat >tiny.c <<'END'
volatile int sink, other;
static inline void bump(void) { sink = 1; }
__attribute__((noipa)) void host(void) { bump(); other++; other++; }
int main(void) { for (int turn = 0; turn < 20000; turn++) host(); }
END
    cc -O1 -g -static -o tiny tiny.c
    "$PTTOOL" record --emulate -q -- ./tiny
    table=$("$PTTOOL" report --json --inline | jq "$time")
    under=$("$PTTOOL" report --json --inline --under bump | jq "$time")
    echo "$table $under"
    ((table > 1000 && under * 100 > table * 95 && under * 100 < table * 105))
}

@test "a slow call is explained by its callee, its line or its wait" {
    line=$(grep -n '// spins' "$BATS_TEST_DIRNAME/../report/mixed.cc" | cut -d: -f1)
    holds '[.slowest[].why[] | select(.name == "rebuild" or .line == '"$line"' and .this_call.count > 3 or .kind == "wait")
        | [.kind, .this_call.count, .median_call.count]] | unique' \
        '[["callee",1,0],["line",20001,3],["wait",1,0]]' --function serve
    pt report --function serve | grep -E "^ +.* 20001 +3  line mixed.cc:$line\$"
}

@test "among short calls, the median call is the true median" {
    cd "$BATS_TEST_TMPDIR"
    gcc -static -nostdlib -o short_calls "$BATS_TEST_DIRNAME/../report/short_calls.s"
    "$PTTOOL" record --emulate -q -- ./short_calls
    run -0 jq -c '[.latency.calls, .median_call.instructions, .median_call.time_ns == .latency.median]' \
        <("$PTTOOL" report --function spin --json)
    [ "$output" = "[41,$((21 * 6 + 1)),true]" ]
}

@test "every shortened name selects its function" {
    run -0 env NO_COLOR=1 script -qec "stty cols 60; $PTTOOL report --symfs root --inline --dsos mixed" /dev/null
    [[ $output == *'Long names are shortened'* ]]
    grep -E '<>|\.\.\.' <<<"$output" | tr -d '\r' | sed 's/.*  //' | head -4 >"$BATS_TEST_TMPDIR/names"
    [ "$(wc -l <"$BATS_TEST_TMPDIR/names")" = 4 ]
    while read -r name; do
        pt report --inline --under "$name" >/dev/null
    done <"$BATS_TEST_TMPDIR/names"
}

@test "an inlined copy whose DWARF names no entry is called where control first entered it" {
    cd "$BATS_TEST_TMPDIR"
    gcc -static -nostdlib -o no_entry "$BATS_TEST_DIRNAME/../report/no_entry.s"
    "$PTTOOL" record --emulate -q -- ./no_entry
    [ "$("$PTTOOL" report --inline --json | jq -c '.functions[] | select(.name == "parted") | [.calls, .self_instructions]')" = '[12,42]' ]
}

@test "--under has a function's whole total where the trace starts inside it" {
    local all function start range

    all=$(pt report --json)
    # The middle of the one call of rebuild.
    start=$(pt script --itrace=c --ns -F time,addr,sym | awk '/ store$/ && ++n == 1500 { print $1 }')
    range=(--time "${start%:},")
    for function in serve main; do
        for inline in --no-inline --inline; do
            total=$(pt report --json "$inline" "${range[@]}" | jq -c ".functions[] | select(.name == \"$function\") | [.total_instructions, .total_time_ns]")
            holds '[.instructions, .time_ns]' "$total" --under "$function" "$inline" "${range[@]}"
            holds '[.instructions, .time_ns]' "$total" --under "$function" "$inline" "${range[@]}" --tree
        done
    done
    total=$(pt report --json --inline "${range[@]}" | jq '.functions[] | select(.name == "rebuild").total_instructions')
    ((total < $(jq '.functions[] | select(.name == "rebuild").total_instructions' <<<"$all")))
    [ "$(pt export --to folded --under rebuild "${range[@]}" | awk '/^mixed;rebuild[; ]/ { sum += $NF; next } { exit 1 } END { print sum }')" = "$total" ]
}

@test "the tree with inlined functions has the same times on every run" {
    cmp <("$PTTOOL" report --json --tree --inline -n 0 --jobs 1) <("$PTTOOL" report --json --tree --inline -n 0 --jobs 2)
}

@test "a recursive inlined function counts once where the trace starts inside it" {
    local start

    start=$(pt script --itrace=c --ns -F time,addr,sym | awk '/ descend$/ && ++n == 115 { print $1 }')
    holds '[f("rung", "descend").total_instructions] | .[0] > 0 and .[0] <= .[1]' true --inline --time "${start%:},"
}

@test "many inlined functions that recur in one run have the totals of the folded stacks" {
    cd "$BATS_TEST_TMPDIR"
    cat >rungs.c <<'END'
static volatile unsigned sink;
static unsigned seed = 1;
void climb(int depth);
#define RUNG(n) \
    static inline __attribute__((always_inline)) void rung##n(int depth) \
    { \
        sink = n; \
        if (__builtin_expect((seed = seed * 1103515245 + 12345) >> 28 == 0, 0)) \
            climb(depth + 1); \
        sink = n + 10; \
    }
#define RUNGS(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8) each(9)
#define CALL(n) rung##n(depth);
RUNGS(RUNG)
__attribute__((noinline)) void climb(int depth) { if (depth < 7) { RUNGS(CALL) } }
int main(void) { for (int turn = 0; turn < 5000; turn++) climb(0); }
END
    cc -O2 -g -static -o rungs rungs.c
    "$PTTOOL" record --emulate -q -- ./rungs
    "$PTTOOL" export --to folded --inline | awk '
        { delete seen; for (at = split($1, names, ";"); at; at--) if (!seen[names[at]]++) total[names[at]] += $NF }
        END { for (name in total) if (name ~ /^rung[0-9]$/) print name, total[name] }' | sort >totals
    [ "$(wc -l <totals)" = 10 ]
    "$PTTOOL" report --inline --json |
        jq -r '.functions[] | select(.name | test("^rung[0-9]$")) | "\(.name) \(.total_instructions)"' | sort | diff totals -
}
