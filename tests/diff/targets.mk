# The program that the tests of `pttool diff` record. Unoptimised, so that its lines are as written.

PACKAGES += jq parallel

test-cli: $(BUILD)/tests/diff/subject

$(BUILD)/tests/diff/subject: tests/diff/subject.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O0 -g -fPIE -pie -Wl,-z,lazy -o $@ $<
