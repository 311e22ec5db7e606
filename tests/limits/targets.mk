# The generator of the large inputs in tests/cli/limits.bats and memory.bats.

PACKAGES += time

test-cli: $(BUILD)/tests/limits/large

$(BUILD)/tests/limits/large: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/limits/*.c)) \
		$(BUILD)/tests/support.a $(ARCHIVE)
	$(LINK) -o $@ $^ $(LDLIBS)
