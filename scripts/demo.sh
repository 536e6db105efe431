#!/usr/bin/env bash
# A tour of the built programs, on a daemon of its own.
set -euo pipefail
source scripts/common.sh

make_scratch
export PATH=$PWD/build/bin:$PATH POOLD_ADDR=unix:$scratch/poold.sock
touch "$scratch/poold.toml"

show() {
  printf '$ %s\n' "$*"
  "$@"
}

step "Start a daemon"
poold --config "$scratch/poold.toml" --state-dir "$scratch/state" --listen "$POOLD_ADDR" 2>"$scratch/log" &
daemon=$!
clean_up() { if kill "$daemon" 2>/dev/null; then wait "$daemon"; fi; }
eventually poolctl health || { cat "$scratch/log" && false; }
show poolctl health

step "Checksum the project's sources, one job for each file"
find api client common daemon proto -type f | sort >"$scratch/files"
echo '$ poolctl batch --keep-order files -- sha256sum {}'
poolctl batch --keep-order "$scratch/files" -- sha256sum {} >"$scratch/sums"
head -n 3 "$scratch/sums"
sha256sum --check --quiet "$scratch/sums"
[[ $(wc -l <"$scratch/sums") == $(wc -l <"$scratch/files") ]]
echo "... and sha256sum --check agrees with all $(wc -l <"$scratch/sums")."

step "The textbook pool: core 2, max 5, queue 3, and nine tasks"
show poolctl pool create textbook --core 2 --max 5 --queue 3
submit() {
  poolctl submit --pool textbook --shell "until [ -e '$scratch/go' ]; do sleep 0.05; done"
}
ids=()
for _ in {1..8}; do ids+=("$(submit)"); done
five_are_running() { [[ $(poolctl --json list --pool textbook --state running | wc -l) == 5 ]]; }
eventually five_are_running
for task in {1..8}; do
  echo "task $task: $(poolctl show "${ids[task - 1]}" | awk '$1 == "state" {print $2}')"
done
status=0
rejection=$(submit 2>&1) || status=$?
echo "task 9: rejected with status $status"
echo "$rejection"
((status == 3))

step "Let them finish, and shut down through the API"
touch "$scratch/go"
show poolctl shutdown --wait --exit
wait "$daemon"
echo "The daemon exited with status 0."
