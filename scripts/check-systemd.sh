#!/usr/bin/env bash
# Boots a clean Debian root that has the package, and has it run tests/systemd/scenario.sh.
set -euo pipefail
source scripts/common.sh

install_packages systemd-container
build_package
make_scratch
root=$scratch/root
make_debian_root "$root" "systemd,curl,dbus,procps,$(dpkg-deb -f build/poold_*.deb Depends | sed 's/ ([^)]*)//g; s/ //g')"
as_root cp build/poold_*.deb "$root/root/poold.deb"
as_root cp tests/systemd/scenario.sh scripts/common.sh "$root/root/"
as_root cp tests/systemd/scenario.service "$root/etc/systemd/system/"
# The variable gives the container cgroup v2 even where this machine mixes both versions.
as_root timeout 300 env SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 systemd-nspawn --quiet -D "$root" --register=no --keep-unit --private-network \
  --console=pipe --boot systemd.unit=scenario.service </dev/null >"$scratch/console" 2>&1 || cat "$scratch/console"
as_root cat "$root/root/scenario.log"
as_root test -e "$root/root/passed"
