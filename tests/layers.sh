#!/bin/sh
# Checks the includes of the source in the current folder. Each folder has a row in the table of
# Documentation/architecture.md, and includes only itself and the rows above it. No files include
# each other in a cycle, where a .c file and its header count as one.

page=Documentation/architecture.md

# Prints "FILE HEADER" for each include of one of our own headers.
includes() {
    grep -rE --include='*.[ch]' '^ *# *include *("|<(cmd|decoder|output|synth)/)' \
        cmd decoder output synth | sed 's/:[^"<]*["<]\([^">]*\).*/ \1/'
}

points_up() {
    awk -v page=$page '
        function folder(path) { sub("/?[^/]*$", "", path); return path }
        function complain(text) { if (!said[text]++) print text; status = 1 }
        FILENAME == page { if (/^\| `[a-z0-9_\/]*` \|/ && !($2 in row)) row[$2] = FNR; next }
        { from = "`" folder($1) "`"; to = "`" folder($2) "`" }
        !(from in row) { complain(folder($1) " has no row in " page); next }
        !(to in row) || row[to] > row[from] { complain($1 " may not include " $2) }
        END { exit status }
    ' $page -
}

status=0
includes | points_up || status=1
includes | sed 's/\.[ch]\b//g' | tsort >/dev/null || status=1
exit $status
