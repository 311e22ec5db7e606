#!/usr/bin/env bats
# Programs that are built against an installed libpttool, through pkg-config.
# shellcheck disable=SC2154,SC2016 # bats sets stderr, and inner shells expand

bats_require_minimum_version 1.5.0
load manual
load ../fuzz/caps
load ../scenario/scenario

# The flags are the build's own, such as its sanitizers.
build() {
    # shellcheck disable=SC2046,SC2086
    cc ${CFLAGS:--O2} -Wall -Wextra -Werror "$@" $(pkg-config --cflags --libs pttool)
}

setup_file() {
    local source=$BATS_TEST_DIRNAME/../.. prefix=$BATS_FILE_TMPDIR

    make -s -C "$source" BUILD="$(realpath --relative-to="$source" "$PTTOOL_BUILD")" \
        PROGRAM="$(realpath --relative-to="$source" "$PTTOOL")" install prefix="$prefix"
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib PATH=$prefix/bin:$PATH
    example library.md 'Counting calls' c >"$prefix/calls.c"
    build -o "$prefix/bin/calls" "$prefix/calls.c"
    build -pthread -I "$source" -o "$prefix/bin/print-trace" "$source/tests/library/print.c"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export HOME=$PWD
}

# script_lines OPTION...: the samples of `script`, as print-trace would print them.
script_lines() {
    pttool script --json -F +srcline "$@" | jq -rf "$BATS_TEST_DIRNAME/../library/script.jq"
}

# same_samples PATH [NAME[=VALUE]...]: the library gives the samples that `script` prints.
same_samples() {
    local options=("${@:2}")

    script_lines -i "$1" "${options[@]/#/--}" >expected
    print-trace samples "${options[@]}" -- "$1" >got
    [ -s expected ] && diff expected got
}

# The fields that steps and samples share, of the branches in the input.
branches() {
    awk '$6 ~ /^branch/ { $6 = "branch"; NF = 12; print }'
}

@test "the manual's example has thirty lines at most, and counts the calls that gcov counts" {
    [ "$(wc -l <"$BATS_FILE_TMPDIR/calls.c")" -le 30 ]
    cc --coverage -o program "$BATS_TEST_DIRNAME/../examples/phonebook.c"
    pttool record --emulate -- ./program
    gcov --json-format --stdout ./*.gcda |
        jq -r '.files[].functions[] | "\(.execution_count) \(.name)"' | sort >expected
    [ "$(wc -l <expected)" -gt 5 ]
    calls perf.data | sort >got
    diff expected <(comm -12 expected got)
}

@test "the example agrees with script on every function of a system's program" {
    pttool record --emulate -- sort "$BATS_TEST_FILENAME" >/dev/null
    pttool pack -o sort.ptpack
    pttool script -i sort.ptpack --json --itrace=c |
        jq -r 'select(.flags | index("call")) | .addr_sym // empty' | sort | uniq -c >expected
    [ "$(wc -l <expected)" -gt 20 ]
    calls sort.ptpack | awk '{ while ($1--) print $2 }' | sort | uniq -c | diff expected -
}

@test "the manual's commands build and run the example" {
    cc -o program "$BATS_TEST_DIRNAME/../examples/phonebook.c"
    cp "$BATS_FILE_TMPDIR/calls.c" .
    example library.md 'Building it' | sed "s|^cc -O2|cc ${CFLAGS:-}|; s/record/& --emulate/" >commands
    bash -e commands | grep ' hash$'
}

@test "samples of every kind are those of script" {
    build_scenario "$BATS_TEST_DIRNAME/pages/samples.scenario"
    for letters in '' =be =i1ig =i2il =cr =we; do
        same_samples perf.data symfs=. "itrace$letters"
    done
    grep -q ' ptwrite .* 0x2a$' got
    grep -q ' error 7 ' got
    script_lines --symfs . --itrace=bA -F +ipc >expected
    grep -q ' [0-9]*/10$' expected
    print-trace samples symfs=. itrace=bA cycles -- perf.data | diff expected -
}

@test "recorded samples come too, and one without a time has time 0" {
    build_scenario containers/aux-samples
    same_samples timeless.data symfs=. itrace=be
    grep -q ' 0.000000000 cycles ' got
}

@test "addresses are looked up in programs, source lines and the kernel of a directory" {
    build_scenario "$BATS_TEST_DIRNAME/pages/lines.scenario"
    same_samples leap.data symfs=. itrace=i1i
    grep -q ' count+0 /bin/app+0x[0-9a-f]* /src/app.c:20 ' got
    build_scenario kernel/kcore-directory "$BATS_TEST_TMPDIR/kernel"
    same_samples timed symfs=. itrace=b
    grep -q ' 0xffffffff[0-9a-f]* [a-z_]*+' got
    run -1 grep ' 0xffffffff[0-9a-f]* null+' got
}

@test "options select samples and steps as they do in script" {
    build_scenario "$BATS_TEST_DIRNAME/pages/lines.scenario"
    print-trace samples symfs=. itrace=b -- leap.data >all
    for option in tid=101 time=0.000002,0.0000025 symbols=count dsos=other.so; do
        same_samples leap.data symfs=. itrace=b "$option"
        run -1 cmp all got
        [[ $option == t* ]] || continue
        print-trace steps symfs=. "$option" -- leap.data | branches | diff <(branches <got) -
    done
}

@test "steps hold every branch and instruction, and asking for calls leaves most others out" {
    pttool record --emulate --cycles true
    pttool pack -o trace.ptpack
    script_lines -i trace.ptpack --itrace=b | branches >expected
    print-trace steps cycles -- trace.ptpack >all
    branches <all | diff expected -
    print-trace steps itrace=c -- trace.ptpack >few
    [ $((4 * $(wc -l <few))) -lt "$(wc -l <all)" ]
    diff <(awk 'int($7 / 2) % 2' expected) <(branches <few | awk 'int($7 / 2) % 2')
    sum() { sed "s/.* $1=\([0-9]*\).*/\1/" "$2" | jq -s add; }
    pttool report --json -i trace.ptpack >totals
    [[ $(sum insn all) == "$(jq .instructions totals)" && $(sum insn few) == "$(sum insn all)" ]]
    [[ $(sum cyc all) -gt 0 && $(sum cyc few) == 0 ]]
}

@test "a trace error is a step, and so is a PTWRITE" {
    build_scenario "$BATS_TEST_DIRNAME/pages/samples.scenario"
    run -0 print-trace steps symfs=. -- perf.data
    [[ $output == *' ptwrite=0x2a'*' error=7 '*' branch '* ]]
    run -0 --separate-stderr print-trace steps -- perf.data
    [[ $output == *' error=5 '* && -z $stderr ]]
}

@test "a pipe, a pack in a pipe, a raw trace and the stored packs open" {
    for version in 1 2; do
        same_samples "$BATS_TEST_DIRNAME/../image/version-$version.ptpack" itrace=b
        print-trace samples itrace=b -- - < <(cat "$BATS_TEST_DIRNAME/../image/version-$version.ptpack") |
            diff expected -
    done
    build_scenario containers/pipe
    same_samples perf.data symfs=. itrace=b
    print-trace samples symfs=. itrace=b -- - < <(cat perf.data) | diff expected -
    build_scenario "$BATS_TEST_DIRNAME/pages/raw.scenario" "$BATS_TEST_TMPDIR/raw"
    script_lines --pt timed.pt --elf bin/app --nom-freq 20 --itrace=b >expected
    grep -q leaf expected
    print-trace samples pt elf=bin/app nom-freq=20 itrace=b -- timed.pt | diff expected -
}

@test "bad input is a message, and the library itself prints nothing" {
    refused() {
        run -2 --separate-stderr print-trace "${@:2}"
        [[ -z $output && $stderr == "failed: "*"$1"* && ${#stderr_lines[@]} == 1 ]]
    }
    build_scenario containers/no-trace
    echo 'not a recording' >text
    head -c 100 "$BATS_TEST_DIRNAME/../image/version-1.ptpack" >short.ptpack
    refused 'absent: No such file' samples -- absent
    refused 'text: ' samples -- text
    refused 'no PSB' steps pt -- text
    refused 'cut short' steps -- short.ptpack
    refused 'no Intel PT' steps -- perf.data
    refused 'list of numbers' samples pid=x -- perf.data
    refused 'go with --pt' samples elf=text -- perf.data
    refused /absent samples tmpdir=/absent -- "$BATS_TEST_DIRNAME/../image/version-1.ptpack"
}

@test "the environment changes nothing" {
    pttool record --emulate true
    print-trace samples -- perf.data >expected
    pttool pack -o trace.ptpack
    printf '[intel-pt]\nmax-loops=1\n' >.perfconfig
    TMPDIR=/absent print-trace samples -- trace.ptpack | diff expected -
}

@test "debuginfod and the build-id cache are used only if an option says so" {
    cp /bin/true program
    pttool record --emulate ./program
    rm program
    # A client that cannot be loaded shows, by its warning, that it was wanted.
    : >libdebuginfod.so.1
    local environment=(env LD_LIBRARY_PATH="$PWD:$LD_LIBRARY_PATH" DEBUGINFOD_URLS="file://$PWD"
        PERF_BUILDID_DIR="$PWD/.debug")
    "${environment[@]}" print-trace samples itrace=e -- perf.data >errors 2>warnings
    grep -q ' error 5 ' errors
    [ ! -s warnings ]
    [ -z "$(print-trace samples itrace=e buildid-dir=.debug -- perf.data)" ]
    "${environment[@]}" print-trace samples itrace=e debuginfod -- perf.data 2>&1 |
        grep 'libdebuginfod.so.1 is not installed'
}

@test "with too few descriptors, a reading gives the right answer or fails before a wrong one" {
    ! sanitized || skip 'the sanitizer needs its own'
    build_scenario kernel/modules
    pttool pack --symfs . -i xz.data -k vmlinux -o pack
    for input in 'symfs=. vmlinux=vmlinux -- xz.data' '-- pack'; do
        for kind in steps samples; do
            read -ra words <<<"$kind jobs=2 itrace=be $input"
            expected=$(print-trace "${words[@]}")
            failures=0
            for limit in {4..16}; do
                run --separate-stderr bash -c 'exec 3>&- 4>&-; exec prlimit --nofile="$1" print-trace "${@:2}"' \
                    - "$limit" "${words[@]}"
                [[ $status == 0 && $output == "$expected" && -z $stderr ]] && continue
                [[ $status == 2 && $stderr == 'failed: '*'Too many open files'* ]]
                # In the last line, a lookup may have found nothing.
                [[ $expected == "$(sed '$s/ null.*//' <<<"$output")"* ]]
                failures=$((failures + 1))
            done
            [[ $failures -gt 0 && $status == 0 ]]
        done
    done
}

@test "handles that are read at once each give their own steps, warnings and failures" {
    pttool record --emulate -o one.data true
    pttool record --emulate -o two.data false || true
    for path in one.data two.data one.data; do print-trace steps -- $path; done >expected
    print-trace steps -- one.data two.data one.data | cmp expected -
    run -2 --separate-stderr print-trace steps stop=1 guestmount=nowhere -- one.data absent
    [[ ${#lines[@]} == 1 && ${#stderr_lines[@]} == 2 ]]
    [[ $stderr == 'warning for one.data: nowhere: '*'failed: absent: '* ]]
}

@test "reading stops at once when the callback says so, and that is no failure" {
    pttool record --emulate true
    for kind in steps samples; do
        print-trace $kind -- perf.data >all
        for count in 1 700; do
            print-trace $kind jobs=4 stop=$count -- perf.data >few
            head -$count all | cmp - few
        done
    done
}

@test "the manual lists every call and option, and each option exists" {
    page=$BATS_TEST_DIRNAME/../../Documentation/library.md
    for call in $(nm -D --defined-only -j "$BATS_FILE_TMPDIR/lib/libpttool.so" | grep ^pttool_); do
        grep -q "^|.*\`$call\`" "$page"
    done
    sed -n 's/^    {"\([^"]*\)".*/\1/p' "$BATS_TEST_DIRNAME/../../synth/library/options.c" | sort >known
    # shellcheck disable=SC2016
    sed -n '/^## Options/,$p' "$page" | awk -F'|' '{ print $2 ~ /`/ ? $2 : $3 }' |
        grep -o '`[^`]*`' | tr -d '`' | sort | diff known -
}
