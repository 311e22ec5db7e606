# How each client is run, for the tests and the benchmark alike. All work in the current folder.

LLVM=/usr/lib/llvm-19/bin

# prepare LENGTH: builds and records the workload, and makes the folders `real` and `pttool`, each
# with a program named perf.
prepare() {
    [[ -x $PERF ]] || { echo "name perf 6.12 with PERF=PATH" >&2; return 1; }
    export HOME=$PWD
    mkdir real pttool
    ln -s "$(realpath "$PERF")" real/perf
    ln -s "$PTTOOL" pttool/perf
    cc -O2 -gdwarf-4 -no-pie -Wl,--emit-relocs -o workload "${BASH_SOURCE[0]%/*}/workload.c"
    "$PTTOOL" record --emulate -q -o trace.data -- ./workload "$1" >/dev/null
}

# through FOLDER COMMAND...: runs the command with that folder's perf, and no other to fall back to.
through() {
    PATH=$PWD/$1:$PATH PTTOOL_PERF=/nonexistent "${@:2}"
}

# Each client takes the path of the profile to write.

bolt_client() {
    "$LLVM/perf2bolt" ./workload -p trace.data --itrace=i1usl64 -o "$1"
}

profgen_client() {
    perf script -i trace.data --show-mmap-events -F ip,brstack --itrace=i100usl >"$1.txt" &&
        "$LLVM/llvm-profgen" --binary=./workload --perfscript="$1.txt" --format=text --output="$1"
}

autofdo_injection() {
    perf inject -i trace.data -o "$1" --itrace=i100usle --strip
}

autofdo_client() {
    autofdo_injection "$1.data" &&
        create_gcov --binary=./workload --profile="$1.data" --gcov="$1" --gcov_version=1
}
