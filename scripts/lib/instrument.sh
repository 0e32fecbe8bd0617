#!/usr/bin/env bash
# Stands in for rustc on this package alone, and adds the counters that guide libFuzzer. The dependencies are those of
# an ordinary debug build, and overflow checks and debug assertions stay on.
set -euo pipefail

[[ ${CARGO_CRATE_NAME:-} == stockgate || ${CARGO_CRATE_NAME:-} == fuzz ]] || exec "$@"
exec "$@" -C opt-level=1 -C debug-assertions=on -C overflow-checks=on -C passes=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table,trace-compares}
