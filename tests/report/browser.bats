#!/usr/bin/env bats
# The flame graph in headless Chromium: `make test-browser`.

@test "the flame graph zooms, searches, and shows names as text" {
    cd "$BATS_TEST_TMPDIR"
    export HOME=$PWD
    gcc -O1 -fno-inline -o phonebook "$BATS_TEST_DIRNAME/../examples/phonebook.c"
    objcopy --redefine-sym 'spell=<img src=x onerror=alert(1)>&amp;' phonebook
    "$PTTOOL" record --emulate -q -- ./phonebook
    "$PTTOOL" export --to flamegraph -o flame.svg
    share=$("$PTTOOL" report --json |
        jq '100 * (.functions[] | select(.name == "link_entry").total_instructions) / .instructions')
    timeout 120 node "$BATS_TEST_DIRNAME/browser.js" "$PWD/flame.svg" "$share"
}
