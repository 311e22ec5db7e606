# For command-line tests: `load ../scenario/scenario`.

# build_scenario PAGE [FOLDER]: writes the files of a scenario, and makes their folder the current
# one and HOME. PAGE is a path, or a name under tests/scenario such as flow/branches.
build_scenario() {
    local page=$1 folder=${2:-$BATS_TEST_TMPDIR/scenario}

    [[ -f $page ]] || page=${BASH_SOURCE[0]%/*}/$1.scenario
    "$PTTOOL_BUILD/tests/scenario/scenario" build "$page" "$folder" || return
    cd "$folder" || return
    export HOME=$PWD
}
