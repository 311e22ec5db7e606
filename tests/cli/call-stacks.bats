#!/usr/bin/env bats
# The call-stack model on real programs: each trick of tests/report/acrobat.cc.

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export HOME=$PWD
    ACROBAT=$PTTOOL_BUILD/tests/report/acrobat
}

# Records a trick. Whatever it is, the weights sum to what ran and main's stack is whole after it.
perform() {
    "$PTTOOL" record --emulate -- "$ACROBAT" "$1" 2>recorder
    "$PTTOOL" export --strict --to folded -o stacks
    "$PTTOOL" report --json >report.json
    grep -q "recorded $(awk '{ sum += $NF } END { print sum }' stacks) instructions" recorder
    [ "$(stacks_of finished)" = "main;finished" ]
}

# The distinct stacks that end in a function, from main or else from their root.
stacks_of() {
    sed -n "s/;$1 [0-9]*\$/;$1/p" stacks | sed 's/^[^;]*;//; s/.*;main;/main;/' | sort -u
}

calls_of() {
    jq --arg name "$1" '[.functions[] | select(.name == $name).calls] | add' report.json
}

probed_from() {
    stacks_of probe
    [ "$(stacks_of probe)" = "$1;probe" ] && [ "$(calls_of probe)" = 100 ]
}

@test "longjmp unwinds to the frame that called setjmp, even in a recursion" {
    perform longjmp
    probed_from "main;nest_jump"
    [ "$(stacks_of leap)" = "main;nest_jump;nest_jump;nest_jump;leap" ]
    [ "$(calls_of nest_jump)" = 201 ]
}

@test "an exception unwinds to the frame that catches it, even in a recursion" {
    perform throw
    probed_from "main;nest_throw"
    [ "$(stacks_of hurl)" = "main;nest_throw;nest_throw;nest_throw;hurl" ]
}

@test "tail calls that go round are counted and do not climb" {
    perform tail
    probed_from "main;ping"
    [ "$(calls_of ping) $(calls_of pong)" = "100 100" ]
}

@test "a cold part belongs to its function" {
    nm "$ACROBAT" | grep -q 'split\.cold'
    perform cold
    probed_from "main;split;rarely"
    [ "$(calls_of split)" = 100 ]
}

@test "a retpoline is a call, through a thunk or inline" {
    perform thunk
    probed_from "main;through_thunk"
    perform inline-thunk
    probed_from "main;through_inline_thunk"
}

@test "a PLT stub and the lazy binder give way to the function that was called" {
    perform signal
    [ "$(stacks_of raise@plt)" = "main;signal_self;raise@plt" ]
    [ "$(grep -c '@plt;' stacks)" = 0 ]
    grep -Eq ';main;signal_self;(raise|gsignal|__GI_raise) ' stacks
}

@test "a signal handler runs on top of what it interrupted, and leaves by return or by longjmp" {
    perform signal
    [[ $(stacks_of probe) == main\;signal_self\;*\;on_signal\;probe ]]
    [ "$(stacks_of probe | wc -l) $(calls_of on_signal)" = "1 100" ]
    perform signal-longjmp
    probed_from "main;signal_self"
}

@test "each fiber has its own stack, though all switch through one function" {
    perform fibers
    [ "$(stacks_of probe | xargs)" = "first_fiber;work;probe second_fiber;probe" ]
    [ "$(calls_of probe) $(calls_of first_fiber)" = "100 1" ]
}

@test "each thread has its own stack" {
    perform threads
    [[ $(stacks_of probe) == *clone*\;labour\;probe ]]
    [ "$(stacks_of probe | wc -l) $(calls_of probe)" = "1 100" ]
}

# With --time, the decoder gives the model every jump.
@test "leaving out the jumps inside functions changes no figure" {
    for trick in longjmp threads; do
        perform "$trick"
        "$PTTOOL" report --json --time 0.000000001, | jq .functions | cmp - <(jq .functions report.json)
    done
}

@test "a recursion past the depth limit keeps its counts, and finds its callers again" {
    perform deep
    [ "$(calls_of descend)" = 100001 ]
    jq -e '.functions[] | select(.name == "descend") | .self_instructions == .total_instructions' \
        report.json
}

@test "a stripped program has the same stacks, under addresses for names" {
    perform longjmp
    probe=$(nm "$ACROBAT" | sed -n 's/^0*\(.*\) T probe$/\1/p')
    depth=$(grep ';probe ' stacks | tr -cd ';')
    strip -o bare "$ACROBAT"
    "$PTTOOL" record --emulate -q -- ./bare longjmp
    "$PTTOOL" report --json >report.json
    [ "$(calls_of "bare+0x$probe")" = 100 ]
    [ "$("$PTTOOL" export --to folded | grep ";bare+0x$probe " | tr -cd ';')" = "$depth" ]
}
