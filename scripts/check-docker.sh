#!/usr/bin/env bash
# Builds docker/Dockerfile on a fresh Debian root and uses the image. Needs no Docker engine.
set -euo pipefail
source scripts/common.sh

install_packages buildah
make_scratch
buildah() {
  as_root buildah --storage-driver vfs --root "$scratch/storage" --runroot "$scratch/run" "$@"
}

make_debian_root "$scratch/root" ca-certificates,curl
base=$(buildah from scratch)
buildah add --quiet "$base" "$scratch/root" /
buildah commit --quiet --rm "$base" localhost/debian-base
buildah bud --isolation chroot --pull-never --format docker --build-arg BASE=localhost/debian-base \
  -f docker/Dockerfile -t localhost/poold .

step "Use the image"
container=$(buildah from --pull-never localhost/poold)
# The image's own settings, except that TCP stays on this machine's loopback.
# shellcheck disable=SC2016
buildah run --isolation chroot "$container" -- bash -euxc "$(declare -f serves_console)"'
  sed s/0.0.0.0:8433/127.0.0.2:0/ /etc/poold/poold.toml >poold.toml
  poold --config poold.toml --listen "$POOLD_ADDR" --listen 127.0.0.1:0 &
  server=$!
  timeout 30 sh -c "until poolctl health; do sleep 0.1; done"
  [[ $(poolctl run -- id -u) != 0 ]]
  serves_console "$(poolctl console --print)"
  export POOLD_TOKEN=$(poolctl token create first --role admin)
  address=$(poolctl health | grep -o "127.0.0.1:[0-9]*")
  [[ $(poolctl --addr "$address" --ca-cert /var/lib/poold/tls/server.crt run -- echo hello) == hello ]]

  poolctl token create nodes --role node >node.token
  XDG_CONFIG_HOME=/etc poold --join "$address" --ca-cert /var/lib/poold/tls/server.crt --token-file node.token \
    --state-dir node --name second --node-label kind=node &
  [[ $(timeout 30 poolctl run --require kind=node -- printenv POOLD_NODE) == second ]]
  kill $! && wait $!
  kill $server && wait $server'
echo "The image runs jobs, over its socket, over TLS and as a node, and serves the console."
