#!/usr/bin/env bats
# The recipe in Documentation/ci.md, and the examples of diff, as they are written.

bats_require_minimum_version 1.5.0
load manual

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export HOME=$PWD
}

@test "the job passes after a rebuild, and fails with a function's name after the change" {
    cp "$BATS_TEST_DIRNAME/../examples/words.c" .
    run_example ci.md "Save a baseline"
    rm words perf.data
    sed -i '1i int moves_the_rest(void) { return 1; }' words.c
    run -0 run_example ci.md "The job"
    [[ $output == *"same: no function changed"* ]]
    run_example ci.md "A change that fails it"
    run -1 run_example ci.md "The job"
    [[ $output == *"different: "*"%  find"* ]]
}

@test "the examples of diff run" {
    run -0 run_example pttool-diff.md Examples
    [[ $output == *"different: the runs part in "*"status 1"*"same: no function changed"* ]]
}
