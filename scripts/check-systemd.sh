#!/usr/bin/env bash
# Boots a clean Debian that has the package, and has it run tests/systemd/scenario.sh. The machine is
# emulated, so that its systemd has every cgroup controller and shares nothing with this one.
set -euo pipefail
source scripts/common.sh
source scripts/release-1.0.sh

needs_of() {
  dpkg-deb -f "$1" Depends | sed 's/ ([^)]*)//g; s/ //g'
}

install_packages e2fsprogs qemu-system-x86
rm -f build/poold_*.deb
build_package
provide_release
make_scratch
root=$scratch/root
make_debian_root "$root" \
  "linux-image-cloud-amd64,systemd-sysv,curl,dbus,procps,$(needs_of build/poold_*.deb),$(needs_of "$release/poold.deb")"
as_root cp build/poold_*.deb "$root/root/poold.deb"
as_root cp "$release/poold.deb" "$root/root/poold-1.0.deb"
as_root cp tests/systemd/scenario.sh scripts/common.sh "$root/root/"
as_root cp tests/systemd/scenario.service "$root/etc/systemd/system/"
truncate --size 2G "$scratch/disk"
as_root /sbin/mkfs.ext4 -q -d "$root" "$scratch/disk"

step "Boot, and run the scenario"
timeout 1800 qemu-system-x86_64 -accel tcg -cpu qemu64 -smp 2 -m 2G -nic none -display none -no-reboot \
  -serial "file:$scratch/console" -drive "file=$scratch/disk,format=raw,if=virtio" \
  -kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
  -append "root=/dev/vda rw console=ttyS0 panic=-1 systemd.unit=scenario.service" </dev/null || true
/sbin/debugfs -R "cat /root/scenario.log" "$scratch/disk" 2>/dev/null | tee "$scratch/log"
grep -qx "The package works under systemd." "$scratch/log" || { tail -n 30 "$scratch/console" && exit 1; }
