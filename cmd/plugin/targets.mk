# The QEMU plugin of `pttool record`, which looks for it here, relative to the program.

PLUGIN := $(patsubst ./%,%,$(dir $(PROGRAM))build/qemu-plugin.so)
PLUGIN_SOURCES := $(wildcard cmd/plugin/*.c decoder/x86/*.c) \
	$(addprefix decoder/base/,alloc.c arena.c table.c)
PACKAGES += qemu-user

# A sanitizer's runtime cannot be loaded into QEMU.
PLUGIN_CFLAGS = $(filter-out -fsanitize% -fno-sanitize%,$(CFLAGS)) -fPIC -fvisibility=hidden

all: $(PLUGIN)

$(PLUGIN): $(PLUGIN_SOURCES:%.c=$(BUILD)/plugin/%.o)
	@mkdir -p $(@D)
	$(CC) -shared -pthread $(PLUGIN_CFLAGS) $(filter-out -fsanitize%,$(LDFLAGS)) -o $@ $^

$(BUILD)/plugin/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(PLUGIN_CFLAGS) -MMD -MP -c -o $@ $<
