#!/usr/bin/env bash
# Runs a command while an S3 server, which needs `minio` on the PATH, listens on loopback at $TEST_STORE.
set -euo pipefail
data=$(mktemp -d)
TEST_STORE=127.0.0.1:$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export TEST_STORE

MINIO_ROOT_USER=rdd-test-key MINIO_ROOT_PASSWORD=rdd-test-secret MINIO_BROWSER=off MINIO_UPDATE=off \
  minio server --quiet --address "$TEST_STORE" --certs-dir "$data/certs" "$data/objects" >"$data/log" 2>&1 &
server=$!
trap 'kill "$server"; wait "$server" || true; rm -rf "$data"' EXIT

if ! curl --silent --fail --retry 60 --retry-delay 1 --retry-all-errors "http://$TEST_STORE/minio/health/cluster"; then
  cat "$data/log"
  exit 1
fi
"$@"
