# What the tests of code and symbols need: compressors, linkers and a symbol server.

PACKAGES += debuginfod iproute2 zstd lld mold
