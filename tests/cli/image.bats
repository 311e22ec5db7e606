#!/usr/bin/env bats
# Finding code, names and lines where perf cannot be the judge, or where files are not as they should be.
# shellcheck disable=SC2016 # the inner shell expands

bats_require_minimum_version 1.5.0
load ../scenario/scenario

branches() {
    timeout 20 "$PTTOOL" script --itrace=be -F ip,addr,sym,symoff "$@"
}

# A C program with an inlined function, and its recording.
record_example() {
    cd "$BATS_TEST_TMPDIR" || return
    export HOME=$PWD
    mkdir -p work
    cat >work/example.c <<'END'
static inline void bump(volatile int *count) { *count += 2; }
__attribute__((noinline)) void twice(volatile int *count)
{
    bump(count);
}
int main(void) { int count = 0; twice(&count); return count - 2; }
END
    cc -O2 "$@" -Wl,--build-id -o work/example "$PWD/work/example.c"
    "$PTTOOL" record --emulate -- work/example
}

own_instructions() {
    timeout 60 "$PTTOOL" script --itrace=i1i -S main,twice "$@" 2>/dev/null
}

@test "a module compressed with zstd reads like a plain one, and a damaged one is missing" {
    build_scenario kernel/modules
    local module=lib/modules/6.12.0-example/driver.ko expected

    expected=$(branches --strict --symfs . -k vmlinux -i xz.data)
    gzip -dc $module.gz | zstd >$module.xz
    [ "$(branches --symfs . -k vmlinux -i xz.data)" = "$expected" ]
    for compress in gzip xz zstd; do
        gzip -dc $module.gz | $compress | head -c 100 >$module.xz
        run -3 branches --strict --symfs . -k vmlinux -i xz.data
        [[ $output == *"driver.ko.xz: cannot decompress: it is damaged or cut short"* ]]
    done
}

@test "a compressed module may be several streams, and zstd's may begin with a skippable frame" {
    build_scenario kernel/modules
    local module=lib/modules/6.12.0-example/driver.ko expected

    expected=$(branches --strict --symfs . -k vmlinux -i xz.data)
    for compress in gzip xz zstd; do
        gzip -dc $module.gz | split -b 100 --filter=$compress >$module.xz
        [ "$(branches --symfs . -k vmlinux -i xz.data)" = "$expected" ]
    done
    gzip -dc $module.gz | pzstd -c >$module.xz
    [ "$(branches --symfs . -k vmlinux -i xz.data)" = "$expected" ]
}

@test "a program without section headers has its build-id in a segment" {
    record_example
    dd if=/dev/zero of=work/example bs=1 seek=40 count=8 conv=notrunc status=none # e_shoff
    dd if=/dev/zero of=work/example bs=1 seek=60 count=4 conv=notrunc status=none # e_shnum, e_shstrndx
    run -0 branches --strict --itrace=e
    [[ $output != *"another build"* ]]
}

@test "kallsyms reads the same with CRLF, blank lines and spaces for tabs" {
    build_scenario kernel/kcore-directory
    local expected

    expected=$(branches --strict -i timed --symfs .)
    [[ $expected == *driver_poll* ]]
    sed -i 's/\t/  /; s/$/\r\n/' timed/kcore_dir/kallsyms
    [ "$(branches -i timed --symfs .)" = "$expected" ]
}

@test "a kallsyms or vmlinux that cannot be used is named" {
    build_scenario kernel/vmlinux
    sed 's/^[0-9a-f]*/0000000000000000/' kallsyms >hidden
    run -0 branches --symfs . --kallsyms hidden
    [[ $output == *"hidden: no usable symbols"* ]]
    run -0 branches --symfs . -k bin/app
    [[ $output == *"bin/app: not the build"* ]]
}

@test "a pipe or a folder in place of a program is a missing file" {
    build_scenario code/debug-files
    rm bin/static && mkfifo bin/static
    run -3 branches --strict --symfs . -i static.data
    rm bin/static && mkdir bin/static
    run -3 branches --strict --symfs . -i static.data
}

@test "lines and inlined frames come from DWARF 4, DWARF 5 and compressed sections" {
    for flags in -gdwarf-4 -gdwarf-5 '-g -gz' '-g -gz=zlib-gnu'; do
        # shellcheck disable=SC2086 # one or two flags
        record_example $flags
        run -0 own_instructions -F ip,sym,srcline,srccode
        [[ $output == *"example.c:6"*"example.c:1"*"*count += 2"* ]]
        run -0 own_instructions --itrace=i1ig --inline -F ip,sym,srcline
        [[ $output == *"bump"*"example.c:1 (inlined)"*"twice"*"example.c:4"* ]]
    done
}

@test "debuginfod supplies code, names, lines and source" {
    record_example -g
    local fields=(-F 'ip,sym,symoff,insn,srcline,srccode') expected

    expected=$(own_instructions "${fields[@]}")
    [[ $expected == *"twice"*"*count += 2"* ]]
    mkdir served && mv work/example served
    [ -z "$(own_instructions "${fields[@]}")" ]

    # The server listens on every address, so it gets a network that has only loopback.
    unshare -rn true || skip "cannot make a private network"
    run -0 --separate-stderr unshare -rn bash -c '
        ip link set lo up
        env -u DEBUGINFOD_URLS debuginfod -p $0 -d :memory: -F served work >server.log 2>&1 3>&- &
        trap "kill $!" EXIT
        export DEBUGINFOD_URLS=http://127.0.0.1:$0 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
        for _ in {1..200}; do
            rm -rf cache
            debuginfod-find source served/example "$PWD/work/example.c" >/dev/null 2>&1 && break
            sleep 0.1
        done
        rm work/example.c
        timeout 60 "$PTTOOL" script --itrace=i1i -S main,twice "$@"' 8002 "${fields[@]}"
    [ "$output" = "$expected" ]
}
