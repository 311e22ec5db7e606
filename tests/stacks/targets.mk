# What compares the call-stack model with the real stack pointer.

PACKAGES += python3
STACK_TOOLS := $(addprefix $(BUILD)/tests/stacks/,real_stacks.so model_stacks wanderer)
REAL_STACKS_SOURCES := tests/stacks/real_stacks.c cmd/plugin/guest.c $(wildcard decoder/x86/*.c) \
	$(addprefix decoder/base/,alloc.c arena.c table.c)

test-cli: $(STACK_TOOLS)

$(BUILD)/tests/stacks/real_stacks.so: $(REAL_STACKS_SOURCES:%.c=$(BUILD)/plugin/%.o)
	@mkdir -p $(@D)
	$(CC) -shared -pthread $(PLUGIN_CFLAGS) -o $@ $^

$(BUILD)/tests/stacks/model_stacks: $(BUILD)/tests/stacks/model_stacks.o $(ARCHIVE)
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/stacks/wanderer: tests/stacks/wanderer.cc
	@mkdir -p $(@D)
	g++ $(WARNINGS) -O2 -g -fcf-protection=none -pthread -o $@ $<
