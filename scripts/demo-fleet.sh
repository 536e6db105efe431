#!/usr/bin/env bash
# A batch on PostgreSQL, two servers and three nodes, through the death of the leader and of a node.
set -euo pipefail
source scripts/common.sh

make_scratch
chmod 755 "$scratch"
export PATH=$PWD/build/bin:$PATH
declare -A pids=()
clean_up() {
  local name
  for name in batch node1 node2 node3 east west; do
    if [[ -n ${pids[$name]:-} ]] && kill "${pids[$name]}" 2>/dev/null; then wait "${pids[$name]}" || true; fi
  done
  if [[ -n ${pids[postgres]:-} ]] && kill -INT "${pids[postgres]}"; then wait "${pids[postgres]}"; fi
}

show() {
  printf '$ %s\n' "$*"
  "$@"
}

free_port() {
  "$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# start NAME FLAG...: a machine, which here is a folder.
start() {
  local name=$1
  shift
  poold --config "$scratch/poold.toml" --state-dir "$scratch/$name" --name "$name" "$@" 2>"$scratch/$name.log" &
  pids[$name]=$!
}

# As a power cut would: the keeper and its server at once, with which its commands die.
kill_machine() {
  local keeper=${pids[$1]} children
  read -ra children <"/proc/$keeper/task/$keeper/children" || true
  disown "$keeper"
  kill -KILL "$keeper" "${children[@]}" 2>/dev/null || true
  unset "pids[$1]"
}

step "Start PostgreSQL"
root=
as_owner=()
mkdir "$scratch/db"
if [[ -d build/postgresql ]]; then
  cp -a build/postgresql "$scratch/"
  root=$scratch/postgresql
fi
postgres=$(dirname "$(compgen -G "$root/usr/lib/postgresql/*/bin/postgres" | sort | tail -n 1)")
if ((EUID == 0)); then # It refuses to run as root.
  chown nobody "$scratch/db"
  as_owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
chmod 700 "$scratch/db"
env -C "$scratch/db" "${as_owner[@]}" "$postgres/initdb" -D data --username=poold --auth=trust --no-locale --no-sync >/dev/null
env -C "$scratch/db" "${as_owner[@]}" "$postgres/postgres" -D data -k "$scratch/db" -c listen_addresses= 2>"$scratch/db.log" &
pids[postgres]=$!
eventually "$postgres/pg_isready" -h "$scratch/db" -U poold
store="postgresql://poold@/postgres?host=$scratch/db"
echo "$store"

step "Start two servers"
echo 'kill_grace = "1s"' >"$scratch/poold.toml"
east=127.0.0.1:$(free_port) west=127.0.0.1:$(free_port)
server=(--store "$store" --no-work --node-timeout 10s)
start east "${server[@]}" --listen "$east" --listen "unix:$scratch/east.sock"
eventually poolctl --addr "unix:$scratch/east.sock" health || { cat "$scratch/east.log" && false; }
start west "${server[@]}" --listen "$west"
POOLD_TOKEN=$(poolctl --addr "unix:$scratch/east.sock" token create admin --role admin)
export POOLD_TOKEN POOLD_ADDR=$east,$west POOLD_CA_CERT=$scratch/east/tls/server.crt
west_stands_by() { [[ $(poolctl --addr "$west" health) == *"the leader is at $east"* ]]; }
eventually west_stands_by
for address in "$east" "$west"; do show poolctl --addr "$address" health | sed -n 1,2p || true; done

step "Start three nodes"
poolctl token create nodes --role node >"$scratch/node.token"
for name in node1 node2 node3; do
  start "$name" --join "$POOLD_ADDR" --ca-cert "$POOLD_CA_CERT" --token-file "$scratch/node.token" --slots 2
done
three_are_ready() { [[ $(poolctl --json node list | grep -c READY) == 3 ]]; }
eventually three_are_ready
show poolctl node list

step "Checksum the project's sources, one slow job for each file"
find api client common daemon proto -type f | sort | sed "s|^|$PWD/|" >"$scratch/files"
total=$(wc -l <"$scratch/files")
# shellcheck disable=SC2016 # It is for the job's shell.
job='sleep 0.1; sha256sum "$0"'
echo "\$ poolctl batch --keep-order --retries 1 files -- sh -c '$job' {}"
poolctl batch --keep-order --retries 1 "$scratch/files" -- sh -c "$job" {} >"$scratch/sums" &
pids[batch]=$!
ended() { poolctl --json list --state succeeded | wc -l; }
have_ended() { (($(ended) >= $1)); }
eventually have_ended $((total / 4))

step "Kill the leader, with $(ended) of $total done"
kill_machine east
killed_at=$SECONDS
eventually poolctl --addr "$west" health
echo "The other server leads, $((SECONDS - killed_at)) seconds later."
eventually three_are_ready
eventually have_ended $((total / 2))

step "Kill a node, with $(ended) of $total done"
kill_machine node1
wait "${pids[batch]}"
unset 'pids[batch]'
show poolctl node list

step "Check every result"
sha256sum --check --quiet "$scratch/sums"
cut -d ' ' -f 3- "$scratch/sums" | cmp - "$scratch/files"
[[ $(poolctl --json list | wc -l) == "$total" && $(ended) == "$total" ]]
echo "All $total sums are right and in order, and each file was submitted once."
retried=$(poolctl --json list | grep -c 'node node1 was lost' || true)
echo "$retried jobs that were on the lost node ran again elsewhere."
