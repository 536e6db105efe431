#!/usr/bin/env bash
# Adds this version's API, protocols and stores to tests/released. It needs root, to record a local user's tasks.
set -euo pipefail
source scripts/common.sh

install_packages "${test_packages[@]}"
build
provide_postgres
# With a host name and a /run of its own, so that the files say nothing of this machine.
as_root unshare --uts --mount sh -c 'hostname example && mount -t tmpfs -o mode=755 none /run && exec "$@"' \
  sh "$python" -B tests/e2e/record_release.py /run/poold
as_root chown -R --reference=tests/released tests/released
