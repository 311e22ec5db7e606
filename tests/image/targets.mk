# The demangler of decoder/image, and what its tests need: compressors and a symbol server.

LDLIBS += -lsupc++
PACKAGES += debuginfod iproute2 zstd
