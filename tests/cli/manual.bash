# For tests that run the manual's own text.

# example PAGE HEADING [LANGUAGE]: prints the code blocks under a heading of a page.
example() {
    awk -v heading="$2" -v fence="\`\`\`${3:-sh}" '
        /^```$/ { inside = 0 }
        inside { print; next }
        /^#/ { wanted = $0 ~ "^#+ " heading "$" }
        wanted && $0 == fence { inside = 1 }' "$BATS_TEST_DIRNAME/../../Documentation/$1"
}

# run_example PAGE HEADING: runs them, with the program under test as `pttool`.
run_example() {
    local commands

    commands=$(example "$@")
    [ -n "$commands" ] && PATH=${PTTOOL%/*}:$PATH bash -e -c "$commands"
}
