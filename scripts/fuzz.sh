#!/usr/bin/env bash
# fuzz.sh SECONDS. An input that fails is saved in tests/fuzz/inputs, which the unit tests replay.
set -euo pipefail
source scripts/common.sh

install_packages clang libclang-rt-14-dev
CC=clang CXX=clang++ build_in build/fuzz -DCMAKE_COMPILE_WARNING_AS_ERROR=OFF \
  -DPOOLD_SANITIZE=fuzzer-no-link,address,undefined -- fuzz_parsers fuzz_outer_parsers
for target in parsers outer_parsers; do
  mkdir -p "build/fuzz/corpus/$target"
  # The mask hides the parsers' own warnings, and not the fuzzer's reports.
  "build/fuzz/tests/fuzz_$target" -max_total_time=$((($1 + 1) / 2)) -max_len=512 -close_fd_mask=2 \
    -artifact_prefix=tests/fuzz/inputs/ "build/fuzz/corpus/$target" tests/fuzz/inputs
done
