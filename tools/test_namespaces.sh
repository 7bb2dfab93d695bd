#!/usr/bin/env bash
# Trains on a parameter server and two workers, each in a network namespace of its own, over mutual
# TLS. It cuts the server's link in mid-training, and restores it. It needs root and iproute2.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/bazel build //cli:runnel //examples:fashion_mnist_ps
work=$(mktemp -d)
name=runnel-$$
started=()
clean_up() {
  kill "${started[@]}" 2>/dev/null || true
  for space in switch 1 2 3; do ip netns delete "$name-$space" || true; done
  rm -rf "$work"
}
trap clean_up EXIT

ip netns add "$name-switch"
ip -n "$name-switch" link add bridge up type bridge
for host in 1 2 3; do
  ip netns add "$name-$host"
  ip -n "$name-switch" link add "port$host" type veth peer name wire netns "$name-$host"
  ip -n "$name-switch" link set "port$host" master bridge up
  ip -n "$name-$host" address add "198.51.100.$host/24" dev wire
  ip -n "$name-$host" link set wire up
  ip -n "$name-$host" link set lo up
done

tools/make_certificates.sh "$work" 198.51.100.{1,2,3} 2>/dev/null
common=(--tls-authority "$work/authority.pem" --tls-certificate "$work/certificate.pem"
  --tls-key "$work/key.pem" --peer-timeout 3 --threads 1)
cluster='{"ps": ["198.51.100.1:2222"], "worker": ["198.51.100.2:2222", "198.51.100.3:2222"]}'

# start HOST JOB INDEX COMMAND...
start() {
  TF_CONFIG="{\"cluster\": $cluster, \"task\": {\"type\": \"$2\", \"index\": $3}}" \
    ip netns exec "$name-$1" "${@:4}" "${common[@]}" >"$work/$2$3" 2>&1 &
  started+=($!)
}
await() {
  for _ in $(seq 1200); do
    "$@" && return
    sleep 0.1
  done
  tail "$work"/{ps0,worker0,worker1}
  echo "FAILED: $*"
  return 1
}

start 1 ps 0 bazel-bin/cli/runnel server
for index in 0 1; do
  start $((index + 2)) worker $index bazel-bin/examples/fashion_mnist_ps --logdir "$work/logs" \
    --max-steps 400 --save-every-steps 50
done

await grep -qsE 'ckpt-(1..|2..)"' "$work/logs/checkpoint"
ip -n "$name-switch" link set port1 down
cut=$SECONDS
for index in 0 1; do await grep -q 'lost a server' "$work/worker$index"; done
echo "Both workers noticed the cut within $((SECONDS - cut + 1)) s."
for index in 0 1; do await grep -q 'waiting for a server' "$work/worker$index"; done
ip -n "$name-switch" link set port1 up

wait "${started[1]}"
wait "${started[2]}"
tail -n 20 "$work"/worker{0,1}
grep -q 'resumed from step' "$work/worker0"
grep -qE 'test accuracy: 0\.[89]' "$work/worker0"
echo PASSED
