#!/usr/bin/env bash
# python-api.sh FOLDER: writes poold/v1 there.
# The result is committed, so that installing needs no protoc. Debian 12's writes code that later runtimes load too.
set -euo pipefail

protoc -I proto --python_out="$1" --pyi_out="$1" --grpc_out="$1" \
  --plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin proto/poold/v1/*.proto
