#!/bin/sh
# Fails on any include that points the wrong way between folders. The arguments are the layers, the
# lowest first: each may include itself and those before it.

status=0
while [ $# -gt 1 ]; do
    layer=$1
    shift
    for higher in "$@"; do
        grep -rnH --include='*.[ch]' --include='*.def' "^ *# *include *[\"<]\(\.\./\)*$higher/" "$layer" &&
            status=1
    done
done
[ $status = 0 ] || echo "These includes point the wrong way: see Documentation/architecture.md." >&2
exit $status
