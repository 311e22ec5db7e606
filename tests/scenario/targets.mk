# Scenarios: code, packets and expected output on one page. See Documentation/testing.md.

PACKAGES += binutils xz-utils
SCENARIO := $(BUILD)/tests/scenario/scenario
SCENARIOS ?= $(wildcard tests/scenario/*/*.scenario)
PERF ?= perf
PERF_PATH = "$$(command -v $(PERF) || echo $(PERF))"

.PHONY: test-scenarios check-perf fill-scenarios

test: test-scenarios
test-cli: $(SCENARIO)

$(SCENARIO): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/scenario/*.c)) $(BUILD)/tests/support.a \
		$(ARCHIVE)
	$(LINK) -o $@ $^ $(LDLIBS)

test-scenarios: all $(SCENARIO)
	@$(SCENARIO) test $(PTTOOL) $(SCENARIOS)

check-perf: $(SCENARIO)
	@$(SCENARIO) check $(PERF_PATH) $(SCENARIOS)

fill-scenarios: $(SCENARIO)
	@$(SCENARIO) fill $(PERF_PATH) $(SCENARIOS)
