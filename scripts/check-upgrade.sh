#!/usr/bin/env bash
# check-upgrade.sh [PYTEST OPTION]...
# Upgrades release 1.0 under load, then runs its poolctl and end-to-end tests against today's daemon.
set -euo pipefail
source scripts/common.sh
source scripts/release-1.0.sh

# Options such as -k may leave one of the two runs with no test, for which pytest returns 5.
runs_with_tests=0
run_pytest() {
  local status=0
  "$python" -m pytest "$@" || status=$?
  ((status == 0 || status == 5)) || exit "$status"
  ((status == 5)) || ((++runs_with_tests))
}

install_packages "${test_packages[@]}"
build
provide_postgres
provide_release

step "upgrading release 1.0"
POOLD_OLD_RELEASE=$release run_pytest tests/e2e/test_{upgrade,old_keeper,old_store}.py "$@"

step "release 1.0's poolctl and tests, against today's daemon"
"$python" tests/upgrade/apply_exceptions.py "$release/source/tests/e2e"
mkdir -p "$release/source/build/bin"
cp build/bin/{poold,poold-server} "$release/bin/poolctl" "$release/source/build/bin"
cd "$release/source"
POOLD_BUILD=build run_pytest -n 4 tests/e2e "$@"
((runs_with_tests > 0))
