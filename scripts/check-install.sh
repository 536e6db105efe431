#!/usr/bin/env bash
# Installs into a scratch folder, and builds and runs examples/embedding against that alone.
set -euo pipefail
source scripts/common.sh

build
make_scratch
cmake --install build --prefix "$scratch/prefix" >/dev/null
cp -r examples/embedding "$scratch/project"
cd "$scratch"
cmake -S project -B build -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
ninja -C build

export POOLD_ADDR=unix:$scratch/poold.sock
touch poold.toml
prefix/bin/poold --config poold.toml --state-dir state --listen "$POOLD_ADDR" &
daemon=$!
clean_up() { kill "$daemon" && wait "$daemon"; }
eventually prefix/bin/poolctl health
[[ $(build/use_pool) == 385 ]]
[[ $(build/use_client) == hello ]]
echo "poold::pool and poold::client work from the installed files."
