#!/usr/bin/env bash
# Runs the launcher's tests against Debian's Slurm. Needs root.
#
# Slurm is unpacked and not installed, so no service is added. It runs in network, host name, mount
# and process namespaces of its own, without cgroups, and ends with them.
set -euo pipefail
source scripts/common.sh

unpack_and_enter() {
  install_packages "${test_packages[@]}" libdbus-1-3 libhwloc15 libjson-c5 liblua5.1-0 libmunge2 libnuma1 libyaml-0-2
  provide_postgres
  build
  make_scratch
  chmod 755 "$scratch"
  (cd "$scratch" && apt-get download -qq munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd 2>/dev/null)
  for package in "$scratch"/*.deb; do dpkg-deb -x "$package" "$scratch/root"; done
  as_root unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$0" --inside "$scratch" "$@"
}

isolate() {
  # The script is the first process only in a namespace that it has made.
  (($$ == 1))
  mount -t tmpfs none /sys/fs/cgroup
  mount -t overlay -o "lowerdir=$scratch/root/usr:/usr" none /usr
  hostname cluster
  # Slurm looks names up only if there is an address besides loopback.
  ip link set lo up
  ip link add near type veth peer name far
  ip address add 192.0.2.1/24 dev near
  ip link set near up
  printf '127.0.0.1 localhost\n192.0.2.1 cluster\n' >"$scratch/hosts"
  mount --bind "$scratch/hosts" /etc/hosts
}

start_slurm() {
  export SLURM_CONF=$scratch/slurm.conf
  mkdir "$scratch"/{state,spool}
  cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=cluster
SlurmUser=root
AuthInfo=socket=$scratch/munge.sock
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
NodeName=cluster CPUs=8
PartitionName=all Nodes=cluster Default=YES
END
  # slurmd 22.05 loads this even when nothing uses it. It finds only the empty mount from above.
  printf 'CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n' >"$scratch/cgroup.conf"
  mungekey --keyfile "$scratch/munge.key"
  munged --foreground --socket "$scratch/munge.sock" --key-file "$scratch/munge.key" \
    --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed" &>"$scratch/munge.log" &
  eventually test -S "$scratch/munge.sock"
  slurmctld-wlm -D &>"$scratch/slurmctld.log" &
  slurmd-wlm -D -d /usr/sbin/slurmstepd-wlm &>"$scratch/slurmd.log" &
  eventually sh -c 'sinfo --noheader --format=%T | grep -qx idle'
}

if [[ ${1:-} != --inside ]]; then
  unpack_and_enter "$@"
  exit
fi
scratch=$2
trap '(($? == 0)) || tail -n 20 "$scratch"/*.log' EXIT
isolate
start_slurm
sinfo --version
POOLD_TEST_SLURM_CONF=$SLURM_CONF "$python" -B -m pytest tests/e2e/test_launchers.py "${@:3}"
