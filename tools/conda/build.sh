#!/usr/bin/env bash
# The package gets a folder of its own, since it bundles libraries that the environment may have too.
set -euo pipefail

trap 'cd "$SRC_DIR" && tools/bazel clean --expunge' EXIT
tools/bazel build //:package
mkdir -p "$PREFIX"/{bin,opt,lib/cmake/Runnel,lib/pkgconfig}
tar -xzf bazel-bin/runnel.tar.gz -C "$PREFIX/opt"

cd "$PREFIX"
ln -sr opt/runnel/bin/runnel bin
ln -sr opt/runnel/lib/cmake/Runnel/RunnelConfig.cmake lib/cmake/Runnel
for name in runnel runnel_c runnel_serving runnel_text; do
  sed '/^root=/s|$|/opt/runnel|' opt/runnel/lib/pkgconfig/$name.pc >lib/pkgconfig/$name.pc
done
