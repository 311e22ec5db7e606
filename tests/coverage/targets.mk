# Line coverage of `make test`, by gcov. See Documentation/testing.md.

PACKAGES += gcovr
COVERAGE := build/coverage
COVERED_FOLDERS := decoder synth output cmd
COVERAGE_TESTS ?= test

.PHONY: coverage coverage-more coverage-report

coverage:
	if [ -d $(COVERAGE) ]; then find $(COVERAGE) -name '*.gcda' -delete; fi
	$(MAKE) coverage-more

# Adds to the counts of the last run. Threads would lose counts that were not atomic.
coverage-more:
	$(MAKE) BUILD=$(COVERAGE) PROGRAM=$(COVERAGE)/pttool \
		CFLAGS='-Og -g --coverage -fprofile-update=atomic' $(COVERAGE_TESTS)
	$(MAKE) coverage-report

coverage-report:
	gcovr --root . $(COVERED_FOLDERS:%=--filter %/) --txt $(COVERAGE)/uncovered.txt \
		--csv $(COVERAGE)/files.csv $(COVERAGE)
	@for folder in $(COVERED_FOLDERS); do \
		awk -F, -v folder=$$folder/ 'index($$1, folder) == 1 { lines += $$2; run += $$3 } END { \
			printf "%-9s %5.1f%%  %d of %d lines\n", folder, lines ? 100 * run / lines : 0, run, lines }' \
			$(COVERAGE)/files.csv; \
	done
	@echo "The lines that did not run are listed in $(COVERAGE)/uncovered.txt"
