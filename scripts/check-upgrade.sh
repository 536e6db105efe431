#!/usr/bin/env bash
# check-upgrade.sh [PYTEST OPTION]...
# Upgrades release 1.0 under load, then runs its poolctl and end-to-end tests against today's daemon.
set -euo pipefail
source scripts/common.sh

commit=64c0dcf71b3c56c0f50584f3b3b78d297f08ed5b
release=$PWD/build/release-1.0

unpack_release() {
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "this clone lacks release 1.0, commit $commit; try: git fetch --unshallow" >&2
    exit 1
  fi
  rm -rf "$release/source"
  mkdir -p "$release/source"
  git archive "$commit" | tar -x -C "$release/source"
}

# $release/bin appears only once it is whole, and is kept.
build_release() {
  step "building release 1.0"
  cmake -S "$release/source" -B "$release/objects" -G Ninja --log-level=WARNING -DPOOLD_TESTS=OFF >/dev/null
  ninja -C "$release/objects" -j "$(nproc)" poold poold-server poolctl
  mv "$release/objects/bin" "$release/bin"
  rm -rf "$release/objects"
}

# Options such as -k may leave one of the two runs with no test, for which pytest returns 5.
runs_with_tests=0
run_pytest() {
  local status=0
  "$python" -m pytest "$@" || status=$?
  ((status == 0 || status == 5)) || exit "$status"
  ((status == 5)) || ((++runs_with_tests))
}

install_packages git grpc-proto "${test_packages[@]}"
build
provide_postgres
unpack_release
[[ -d $release/bin ]] || build_release

step "upgrading release 1.0"
POOLD_OLD_RELEASE=$release run_pytest tests/e2e/test_{upgrade,old_keeper,old_store}.py "$@"

step "release 1.0's poolctl and tests, against today's daemon"
"$python" tests/upgrade/apply_exceptions.py "$release/source/tests/e2e"
mkdir -p "$release/source/build/bin"
cp build/bin/{poold,poold-server} "$release/bin/poolctl" "$release/source/build/bin"
cd "$release/source"
POOLD_BUILD=build run_pytest -n 4 tests/e2e "$@"
((runs_with_tests > 0))
