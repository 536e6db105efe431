#!/usr/bin/env bash
# fuzz.sh SECONDS. An input that fails is saved in tests/fuzz/inputs, which the unit tests replay.
set -euo pipefail
source scripts/common.sh

install_packages clang libclang-rt-14-dev
CC=clang CXX=clang++ build_in build/fuzz -DCMAKE_COMPILE_WARNING_AS_ERROR=OFF \
  -DPOOLD_SANITIZE=fuzzer-no-link,address,undefined -- fuzz_parsers
mkdir -p build/fuzz/corpus
build/fuzz/tests/fuzz_parsers -max_total_time="$1" -max_len=512 -artifact_prefix=tests/fuzz/inputs/ \
  build/fuzz/corpus tests/fuzz/inputs
