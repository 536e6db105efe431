#!/usr/bin/env bash
# lint.sh lint|format
set -euo pipefail
source scripts/common.sh

sources() {
  git ls-files --cached --others --exclude-standard -- "$@"
}

install_packages clang-format git
mapfile -t cxx < <(sources '*.c' '*.cc' '*.h')
if [[ $1 == format ]]; then
  exec clang-format -i "${cxx[@]}"
fi

install_packages clang-tidy libtbb-dev mypy prometheus shellcheck
step clang-format
clang-format --dry-run --Werror "${cxx[@]}"

step "shellcheck, mypy and promtool"
sources '*.sh' '*.bash' dev .ci/run 'config/debian/*' | xargs shellcheck --external-sources
"$python" -m mypy --strict --cache-dir build/mypy examples tests/bench
promtool check rules config/alerts.yml
promtool test rules tests/alerts_test.yml

step "buf lint"
# Debian has no buf, but conda-forge does.
export PATH=$PATH:$PWD/build/tools/bin
if ! command -v buf >/dev/null && command -v micromamba >/dev/null; then
  micromamba create -y -q -p build/tools -c conda-forge buf >/dev/null
fi
if command -v buf >/dev/null; then
  buf lint proto
else
  echo "skipped: neither buf nor micromamba is installed"
fi

step clang-tidy
build_in build -DPOOLD_BENCHMARKS=ON -- generated_sources
sources '*.cc' ':!examples/*' | xargs -P "$(nproc)" -n 1 clang-tidy -p build --quiet 2>&1 | { grep -v 'warnings\? generated' || true; }
