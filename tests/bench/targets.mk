# `make bench` times pttool beside perf and libipt. See `tests/bench/bench.py --help`.

BENCH := $(BUILD)/tests/bench
BENCH_FLAGS ?=

.PHONY: bench deps-bench

deps-bench:
	$(MAKE) deps PACKAGES_EXTRA='python3 sqlite3 xz-utils linux-perf'

$(BENCH)/libipt-count: $(BENCH)/libipt_count.o $(ARCHIVE)
	$(LINK) -o $@ $^ $(LDLIBS) -lipt

$(BENCH)/between-symbols.so: tests/bench/between_symbols.c output/dlfilter/interface.h
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC -o $@ $<

bench: all $(BENCH)/libipt-count $(BENCH)/between-symbols.so
	python3 tests/bench/bench.py --pttool $(PTTOOL) --perf $(PERF) --folder $(BENCH) $(BENCH_FLAGS)
