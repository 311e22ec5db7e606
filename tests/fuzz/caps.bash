# For command-line tests: `load ../fuzz/caps`.

if grep -q __asan_init "$PTTOOL"; then
    # The sanitizer reserves terabytes, so it has to keep its own count.
    cap_memory() { export ASAN_OPTIONS=hard_rss_limit_mb=1024; }
else
    cap_memory() { ulimit -d 262144; }
fi

# capped ARGUMENT...: runs pttool with 256 MiB and 20 seconds of CPU, and stops it if it waits.
capped() (
    cap_memory
    ulimit -t 20
    exec timeout 120 "$PTTOOL" "$@"
)
