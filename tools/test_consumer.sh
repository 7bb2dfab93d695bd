#!/usr/bin/env bash
# Builds and runs examples/consumer as a workspace outside the checkout, with a plain Bazel: neither
# Runnel's .bazelrc nor its wrapper is involved.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=$("$checkout/tools/environment.sh" "$checkout/environment.yml")
bazel() { JAVA_HOME=$prefix/lib/jvm "$prefix/bin/bazel" --nohome_rc "$@"; }

work=$(mktemp -d)
cp -r "$checkout/examples/consumer" "$work/consumer"
ln -s "$checkout" "$work/runnel"
cd "$work/consumer"
trap 'bazel clean --expunge; rm -rf "$work"' EXIT

# The link to the checkout is in the temporary folder, which the sandbox would otherwise hide.
bazel run --noincompatible_sandbox_hermetic_tmp "--disk_cache=$(dirname "$prefix")/objects" //:fit |
  tee "$work/output"
grep -qx 'The gradient ran on onednn' "$work/output"
grep -qx 'w = 2.00' "$work/output"
