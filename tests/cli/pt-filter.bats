#!/usr/bin/env bats
# --pt-filter: the address filter that a raw trace was made with.

bats_require_minimum_version 1.5.0
load ../scenario/scenario

setup() {
    build_scenario "$BATS_TEST_DIRNAME/pages/filtered.scenario"
}

instructions() {
    "$PTTOOL" script --pt filtered.pt --strict --itrace=i1ie -F ip "$@" | xargs
}

@test "without the filter, the walk goes on into code that was not traced" {
    [ "$(instructions --elf bin/app)" = '401000 401007 401005' ]
}

@test "a filter by address, by offset in a file, or of several ranges stops it at the call" {
    for filter in 'filter 0x401000/7' 'filter 0x1000/7@bin/app' 'stop 0x401007/1' \
        'filter 0x1000 / 5 @ bin/app, filter 0x401005/2'; do
        [ "$(instructions --elf bin/app --pt-filter "$filter")" = '401000 401005' ]
    done
    [ "$(instructions --raw code.bin:0x401000 --pt-filter 'filter 0/7@code.bin')" = '401000 401005' ]
}

@test "a filter that could match no code is refused" {
    run -2 "$PTTOOL" script --pt filtered.pt --elf bin/app --pt-filter 'filter main@bin/app'
    [[ $output == *"should be 'filter ADDRESS/SIZE'"* ]]
    run -2 "$PTTOOL" script --pt filtered.pt --elf bin/app --pt-filter 'filter 0x401000'
    [[ $output == *'needs a size' ]]
    run -2 "$PTTOOL" script --pt filtered.pt --elf bin/app --pt-filter 'filter 0x1000/7@bin'
    [[ $output == *'names bin, which no --elf or --raw does' ]]
}
