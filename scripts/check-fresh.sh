#!/usr/bin/env bash
# Follows the README as a new user: a clean Debian root, an account with sudo, and a clone of HEAD.
# Then installs what was built, deletes the clone, and uses the installed programs.
set -euo pipefail
source scripts/common.sh

install_packages git systemd-container
make_scratch
root=$scratch/root
make_debian_root "$root" ca-certificates,git,sudo
as_root git clone --quiet --bare . "$root/srv/poold.git"
# Without --timezone=off, /etc/localtime is a mount, which installing tzdata fails to replace.
in_root() {
  as_root systemd-nspawn --quiet -D "$root" --timezone=off --register=no --keep-unit --console=pipe --as-pid2 "$@" </dev/null
}
in_root sh -c 'useradd -m newcomer && chown -R newcomer /srv/poold.git &&
  echo "newcomer ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/newcomer'
# shellcheck disable=SC2016
in_root --user newcomer bash -euxc '
  cd && git clone file:///srv/poold.git && cd poold
  ./dev demo
  ./dev test
  sudo cmake --install build >/dev/null
  cd && rm -rf poold
  poold &
  timeout 30 sh -c "until poolctl health; do sleep 0.1; done"
  [[ $(poolctl run -- echo hello) == hello ]]
  poolctl shutdown --exit && wait $!'
echo "A new user gets from a clone to an installed daemon."
