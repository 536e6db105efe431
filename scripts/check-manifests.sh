#!/usr/bin/env bash
# Checks docker/compose.failover.yaml with Compose and kubernetes/ with a real API server, and runs
# their containers' command lines as plain processes. Needs root and micromamba, but no Docker engine.
# It all happens in network, mount and process namespaces of its own, and ends with them.
set -euo pipefail
source scripts/common.sh

tools=$PWD/build/kubernetes
if [[ ! -x $tools/bin/kube-apiserver ]]; then
  command -v micromamba >/dev/null || { echo "this needs micromamba, to fetch Kubernetes from conda-forge" >&2 && exit 1; }
  micromamba create -y -q -p "$tools" --override-channels -c conda-forge \
    kubernetes-server kubernetes-client etcd docker-compose
fi
install_packages "${test_packages[@]}"
provide_postgres
build
as_root unshare --net --mount --pid --fork --kill-child --mount-proc \
  env PYTHONPATH=tests/e2e POOLD_TEST_TOOLS="$tools/bin" "$python" -B -m pytest tests/containers "$@"
