# shellcheck shell=bash
# What .ci/run and .ci/sweeps share. Both source it from the top of the checkout.

# A clone is built once, so the state for incremental builds would be written for nothing.
export CARGO_INCREMENTAL=0 RUSTDOCFLAGS=-Dwarnings
# shellcheck disable=SC2034
target=${CARGO_TARGET_DIR:-$PWD/target}
# The README's test command, whose build the later steps reuse.
test_arguments=(--workspace --features internals)

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

fail() {
    echo "ci: $*" >&2
    exit 1
}

rocm6() { tools/with-rocm --rocm 6 --gpu software "$@"; }
rocm7() { tools/with-rocm --rocm 7 --gpu software "$@"; }

# Lists the test binaries that the arguments select, or else the usual ones, as "NAME PATH". They are
# started directly, since cargo could build them again.
list_test_binaries() {
    local log
    log=$(rocm6 cargo test "${test_arguments[@]}" "$@" --no-run --color never 2>&1) || fail "$log"
    test_binaries=$(sed -En 's#^ *Executable (tests|unittests examples)/.* \((.*/(.*)-[0-9a-f]*)\)$#\3 \2#p' <<<"$log")
}

# Runs the test binary called $1 under the command $2, with the other arguments.
suite() {
    local binary
    binary=$(sed -n "s/^$1 //p" <<<"$test_binaries")
    [[ -x $binary ]] || fail "there is no one test binary called $1: $binary"
    echo "     Running $binary"
    "$2" "$binary" "${@:3}"
}
