# What the tests of decoder/image need: compressors and a symbol server.

PACKAGES += debuginfod iproute2 zstd
