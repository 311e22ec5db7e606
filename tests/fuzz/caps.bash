# For command-line tests: `load ../fuzz/caps`.

sanitized() { grep -q __asan_init "$PTTOOL"; }

if sanitized; then
    # The sanitizer reserves terabytes, so it has to keep its own count.
    cap_memory() { export ASAN_OPTIONS=hard_rss_limit_mb=$(($1 + 768)); }
else
    # The stack of each worker counts too, though it is hardly touched.
    cap_memory() { ulimit -S -s 8192 -d $(($1 * 1024 + $(nproc) * 8192)); }
fi

# capped ARGUMENT...: runs pttool with 256 MiB, or MEMORY_CAP, and 20 seconds of CPU, and stops it if
# it waits.
capped() (
    cap_memory "${MEMORY_CAP:-256}"
    ulimit -t 20
    exec timeout 120 "$PTTOOL" "$@"
)

# resident_under_cap ARGUMENT...: the same with two minutes, and 256 MiB of what is really touched,
# mapped files included.
resident_under_cap() (
    local peak=$BATS_TEST_TMPDIR/peak

    cap_memory 1024
    ulimit -t 120
    timeout 600 time -o "$peak" -f %M "$PTTOOL" "$@" || return
    sanitized || (($(<"$peak") < 262144)) || { echo "$(<"$peak") KiB resident" >&2 && false; }
)
