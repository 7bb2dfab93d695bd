#!/usr/bin/env bash
# Fuzzes one target on one CPU. FOLDER keeps its corpus from run to run, and gets what is found.
# Usage: fuzz/run.sh TARGET FOLDER [SECONDS]
set -euo pipefail

export FUZZ_TARGET=${1:?usage: run.sh TARGET FOLDER [SECONDS]}
folder=$(realpath -m "${2:?name a folder}/$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools/bazel build --config=fuzz //fuzz:fuzzer

mkdir -p "$folder/findings"
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR FUZZ_SEEDS=$folder/corpus
# Large allocations fail, as they would on a small machine.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=64:alloc_dealloc_mismatch=0
# .bazelrc gives the reason.
ASAN_OPTIONS+=:detect_container_overflow=0:allow_user_poisoning=0
# Otherwise GCC's runtime exits without telling libFuzzer, which then keeps no input.
export UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
cp bazel-bin/fuzz/fuzzer "$TMPDIR"
cp -rL bazel-bin/fuzz/fuzzer.runfiles/runnel/plugins/*/*.so "$TMPDIR"
"$TMPDIR/fuzzer" -fork=1 -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1 -timeout=10 \
  -malloc_limit_mb=100000000 -max_total_time="${3:-600}" -artifact_prefix="$folder/findings/" \
  "$FUZZ_SEEDS" || true
! find "$folder/findings" -type f | grep .
