#!/usr/bin/env bats
# pttool under the name perf. A script that prints its arguments plays the real one.

bats_require_minimum_version 1.5.0
load ../scenario/scenario

# fake_perf FOLDER BODY
fake_perf() {
    mkdir -p "$1"
    printf '#!/bin/sh\n%s\n' "$2" >"$1/perf"
    chmod +x "$1/perf"
}

# in_path PATH ARGUMENT...: runs the link with nothing else to be found.
in_path() {
    timeout 20 env -u PTTOOL_PERF PATH="$1" link/perf "${@:2}"
}

setup() {
    build_scenario "$BATS_TEST_DIRNAME/pages/injected.scenario"
    mkdir link
    ln -s "$PTTOOL" link/perf
    fake_perf real 'printf "real"; printf " [%s]" "$@"; exit 7'
}

@test "it gives perf's version" {
    for word in --version -v version; do
        run -0 in_path link:real "$word"
        [[ $output == 'perf version 6.12 '* ]]
    done
}

@test "it runs the commands that pttool has" {
    for line in 'script --symfs . --itrace=b' 'evlist -F' 'buildid-list -f' 'inject --symfs . --itrace=b'; do
        read -ra words <<<"$line"
        in_path link:real --no-pager "${words[@]}" >actual
        "$PTTOOL" "${words[@]}" >expected
        [[ -s actual ]]
        cmp expected actual
    done
}

@test "it finds code under --buildid-dir" {
    mkdir -p cache/.build-id/00/112233445566778899aabbccddeeff00112233
    mv bin/app cache/.build-id/00/112233445566778899aabbccddeeff00112233/elf
    run -0 in_path link --buildid-dir cache script --itrace=b
    [[ $output == *leaf+0x0* ]]
    run -0 in_path link --buildid-dir=cache evlist
}

@test "all else goes to the real perf, with the same arguments and its status" {
    run -7 in_path link:real --buildid-dir d record -e 'a b' -- ls
    [[ $output == 'real [--buildid-dir] [d] [record] [-e] [a b] [--] [ls]' ]]
    for line in 'script -i perf.data -s a.py' 'script --no-such-option' 'inject --jit' 'inject' \
        'evlist --trace-fields' 'buildid-list -k' 'report' 'diff' 'version --build-options'; do
        read -ra words <<<"$line"
        run -7 in_path link:real "${words[@]}"
        [[ $output == "real$(printf ' [%s]' "${words[@]}")" ]]
    done
}

@test "the real perf gets all of standard input" {
    fake_perf reader 'exec /bin/cat'
    printf data | in_path link:reader script -i - -s a.py >actual
    [[ $(<actual) == data ]]
}

@test "PTTOOL_PERF names the real perf" {
    run -7 env PTTOOL_PERF=real/perf link/perf top
    run -2 env PTTOOL_PERF=link/perf link/perf top
    [[ $output == *'PTTOOL_PERF=link/perf is not'* ]]
}

@test "with no real perf it says so" {
    run -2 in_path link record ls
    [[ $output == "pttool: this 'perf record' needs the real perf, and PATH has none"* ]]
}

@test "it never runs itself in a loop" {
    mkdir copy
    cp "$PTTOOL" copy/perf
    fake_perf wrapper 'link/perf "$@"'
    fake_perf grower 'link/perf "$@" more'
    run -7 in_path link:copy:wrapper:real top
    run -2 in_path link:copy:wrapper top
    run -2 in_path link:grower top
}

@test "a program under the real perf may call perf again" {
    # shellcheck disable=SC2016
    fake_perf nested '[ "$1" = record ] && exec link/perf list; echo "inner $1"'
    run -0 in_path link:nested record
    [[ $output == 'inner list' ]]
}
