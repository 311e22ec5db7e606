#!/usr/bin/env bats
# The check of includes that `make lint` runs.

bats_require_minimum_version 1.5.0

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir -p Documentation decoder/base synth output/text cmd/cli
    printf '| \x60%s\x60 | Its job |\n' decoder/base output/text cmd/cli cmd \
        >Documentation/architecture.md
}

# check FILE HEADER...: checks a tree in which each FILE includes the HEADER after it.
check() {
    find . -name '*.[ch]' -delete
    while (($#)); do
        echo "#include \"$2\"" >>"$1"
        shift 2
    done
    "$BATS_TEST_DIRNAME/../layers.sh"
}

@test "a folder may include itself and the rows above it" {
    check cmd/a.c cmd/a.h cmd/a.c cmd/b.h cmd/b.h cmd/cli/c.h cmd/cli/c.c decoder/base/d.h
}

@test "a row below, a folder without a row and a relative path may not be included" {
    local file header

    while read -r file header; do
        run -1 check "$file" "$header"
        [ "$output" = "$file may not include $header" ]
    done <<'END'
decoder/base/a.c output/text/b.h
cmd/cli/a.c cmd/b.h
cmd/cli/a.c ../b.h
cmd/cli/a.c b.h
cmd/a.c tests/support/b.h
END
}

@test "a new folder must be given a row" {
    mkdir cmd/new
    run -1 check cmd/new/a.c decoder/base/b.h
    [ "$output" = 'cmd/new has no row in Documentation/architecture.md' ]
}

@test "files that include each other in a cycle are named" {
    run -1 check cmd/a.c cmd/b.h cmd/b.h cmd/c.h cmd/c.c cmd/a.h
    [[ $output == *cmd/a* && $output == *cmd/b* && $output == *cmd/c* ]]
}
