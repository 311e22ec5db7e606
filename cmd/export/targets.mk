# The assembler includes this script, so the compiler does not list it as a dependency.
$(BUILD)/output/export/flamegraph.o: output/export/flamegraph.js
