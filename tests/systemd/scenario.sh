#!/usr/bin/env bash
# The package's life under systemd. Runs as root in the emulated machine of scripts/check-systemd.sh.
set -Eeuo pipefail
# shellcheck source=scripts/common.sh
source ./common.sh
trap 'echo "failed at line $LINENO: $BASH_COMMAND"; grep cgroup /proc/mounts; journalctl -u poold -u poold-node --no-pager' ERR

field() { poolctl --json "${@:2}" | grep -o "\"$1\":[^,]*" | head -n 1 | cut -d : -f 2 | tr -d '"'; }
is() { [[ $(field "${@:2}") == "$1" ]]; }
unit() { systemctl show poold --value -p "$1"; }

step "Install and start"
dpkg -i poold.deb
[[ $(unit ActiveState) == active ]]
systemd-analyze verify --man=no poold.service
poolctl health
is true cgroups health
[[ $(poolctl run -- id -un) == poold ]]
serves_console "$(poolctl console --print)"

step "Only the group may use the socket"
useradd colleague
runuser -u colleague -- poolctl stats && false
adduser --quiet colleague poold
runuser -u colleague -- poolctl run -- true

step "Reload"
printf '[pools.extra]\ncore = 1\n' >>/etc/poold/poold.toml
systemctl reload poold
poolctl stats --pool extra
cp /etc/poold/poold.toml good.toml
echo 'max = "many"' >>/etc/poold/poold.toml
systemctl reload poold && false
cp good.toml /etc/poold/poold.toml

step "A command is held to its memory"
poolctl run --memory-limit 64MiB -- tail /dev/zero 2>hungry && false
grep "out of memory" hungry
poolctl run --mem 64MiB -- tail /dev/zero 2>hungry && false
grep "out of memory" hungry

step "A command survives kill -9 of the server, and an upgrade"
id=$(poolctl submit --memory-limit 64MiB --shell 'echo before; until [ -e /tmp/go ]; do sleep 0.05; done; echo after')
eventually is TASK_STATE_RUNNING state show "$id"
keeper=$(unit MainPID)
kill -9 "$(field server_pid health)"
eventually poolctl health
server=$(field server_pid health)
dpkg -i poold.deb
[[ $(field server_pid health) != "$server" && $(unit MainPID) == "$keeper" ]]
shows_status() { [[ $(unit StatusText) == "1 running, 0 queued, 0 waiting" ]]; }
eventually shows_status
touch /tmp/go
poolctl wait "$id"
[[ $(poolctl logs "$id") == $'before\nafter' ]]
is 1 attempt show "$id"

step "A process that leaves its session is killed too"
id=$(poolctl submit --shell 'setsid sleep 4711 & sleep 4711')
both_sleep() { [[ $(pgrep -cfx 'sleep 4711') == 2 ]]; }
eventually both_sleep
poolctl cancel --wait "$id"
pgrep -fx 'sleep 4711' && false

step "Stop lets a running command finish, for longer than systemd's own timeout"
mkdir -p /run/systemd/system/poold.service.d
printf '[Service]\nTimeoutStopSec=1\n' >/run/systemd/system/poold.service.d/hasty.conf
systemctl daemon-reload
id=$(poolctl submit -- sleep 4)
eventually is TASK_STATE_RUNNING state show "$id"
systemctl stop poold
[[ $(unit Result) == success ]]
systemctl start poold
is TASK_STATE_SUCCEEDED state show "$id"
journalctl -u poold --no-pager -o cat

step "A node, which is off until it is enabled"
node_unit() { systemctl show poold-node --value -p "$1"; }
[[ $(node_unit UnitFileState) == disabled && $(node_unit ActiveState) == inactive ]]
systemd-analyze verify --man=no poold-node.service
sed -i 's|^listen = \[|&"127.0.0.1:7433", |' /etc/poold/poold.toml
poolctl restart
cp /var/lib/poold/tls/server.crt /etc/poold/
poolctl token create nodes --role node >/etc/poold/node.token
chown poold /etc/poold/{server.crt,node.token}
sed 's/server.example/127.0.0.1/; s/^# name =/name =/; s/^# node_label =/node_label =/' /usr/share/poold/node.toml >/etc/poold/node.toml
systemctl enable --now poold-node
[[ $(poolctl run --require gpu=a100 -- printenv POOLD_NODE) == gpu1 ]]
cp /etc/poold/node.toml good.toml
echo 'slots = "many"' >>/etc/poold/node.toml
systemctl reload poold-node && false
cp good.toml /etc/poold/node.toml

step "A node's command survives an upgrade, and is let finish by a stop"
id=$(poolctl submit --require gpu=a100 --shell 'echo before; until [ -e /tmp/go-on ]; do sleep 0.05; done; sleep 2')
has_printed() { [[ $(poolctl logs "$id") == before ]]; }
eventually has_printed
keeper=$(node_unit MainPID)
server=$(pgrep -P "$keeper" -x poold-server)
dpkg -i poold.deb
eventually test ! -e "/proc/$server"
[[ $(node_unit MainPID) == "$keeper" ]]
touch /tmp/go-on
systemctl stop poold-node
[[ $(node_unit Result) == success ]]
is TASK_STATE_SUCCEEDED state show "$id"
is 1 attempt show "$id"
systemctl start poold-node

step "Local users, turned on as the manual says"
cp /etc/poold/poold.toml good.toml
printf '[users]\nsocket = "/run/poold/users.sock"\npools = ["default"]\n' >>/etc/poold/poold.toml
install -D -m 644 /usr/share/poold/local-users.conf /etc/systemd/system/poold.service.d/local-users.conf
systemctl daemon-reload
systemctl stop poold-node
systemctl restart poold
useradd --create-home student
[[ $(runuser -l student -c 'poolctl run -- id -un') == student ]]
runuser -l student -c 'poolctl run -- touch made'
[[ $(stat -c %U /home/student/made) == student ]]
systemctl stop poold
rm /etc/systemd/system/poold.service.d/local-users.conf
cp good.toml /etc/poold/poold.toml
systemctl daemon-reload
systemctl start poold poold-node

step "Remove and install again, enabled and then disabled"
dpkg --remove poold
pgrep -x poold && false
dpkg -i poold.deb
[[ $(unit UnitFileState) == enabled && $(unit ActiveState) == active ]]
test -s /usr/share/doc/poold/copyright
systemctl disable --now poold
dpkg --remove poold
dpkg -i poold.deb
[[ $(unit UnitFileState) == disabled && $(unit ActiveState) == inactive ]]
systemctl enable --now poold

step "Purge"
dpkg --purge poold
pgrep -x poold && false
[[ ! -L /etc/systemd/system/multi-user.target.wants/poold.service ]]
[[ ! -L /etc/systemd/system/multi-user.target.wants/poold-node.service ]]

step "Release 1.0's package is upgraded under a running command"
rm -r /var/lib/poold
dpkg -i poold-1.0.deb
ended=$(poolctl submit -- echo ended)
poolctl wait "$ended"
id=$(poolctl submit --shell 'echo before; until [ -e /tmp/upgraded ]; do sleep 0.05; done; echo after')
next=$(poolctl submit --after "$id" -- true)
eventually has_printed
keeper=$(unit MainPID)
dpkg -i poold.deb
is "$(dpkg-deb -f poold.deb Version)" version health
[[ $(unit MainPID) == "$keeper" && $(unit UnitFileState) == enabled ]]
touch /tmp/upgraded
poolctl wait "$next"
is 1 attempt show "$id"
systemctl restart poold
[[ $(poolctl logs "$id") == $'before\nafter' && $(poolctl logs "$ended") == ended ]]
dpkg --purge poold
[[ ! -L /etc/systemd/system/multi-user.target.wants/poold.service ]]

step "Release 1.0's service stays off if it was disabled"
rm -r /var/lib/poold
dpkg -i poold-1.0.deb
systemctl disable --now poold
dpkg -i poold.deb
[[ $(unit UnitFileState) == disabled && $(unit ActiveState) == inactive ]]
echo "The package works under systemd."
