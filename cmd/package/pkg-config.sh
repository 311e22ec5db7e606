#!/bin/bash
# pkg-config.sh PREFIX LIBRARY_FOLDER VERSION: prints pttool.pc.
cat <<END
prefix=${1// /\\ }
includedir=\${prefix}/include
libdir=\${prefix}/$2

Name: pttool
Description: Decoder of Intel Processor Trace
Version: $3
Cflags: -I\${includedir}
Libs: -L\${libdir} -lpttool
END
