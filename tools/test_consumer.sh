#!/usr/bin/env bash
# Builds and runs examples/consumer as a workspace outside the checkout, with a plain Bazel: neither
# Runnel's .bazelrc nor its wrapper is involved. It reuses most of the checkout's object files;
# with --from-source it compiles everything, as a user's first build does.
# Usage: tools/test_consumer.sh KIND [--from-source]
#   module         depends on Runnel through MODULE.bazel
#   own-toolchain  the same, and compiles its own code with the machine's g++
#   workspace      depends on it through WORKSPACE
set -euo pipefail
kind=${1:-}
if [[ ! $kind =~ ^(module|own-toolchain|workspace)$ ]]; then
  echo "usage: tools/test_consumer.sh module|own-toolchain|workspace [--from-source]" >&2
  exit 2
fi

cd "$(dirname "${BASH_SOURCE[0]}")/.."
prefix=$(tools/environment.sh environment.yml)
bazel() { JAVA_HOME=$prefix/lib/jvm "$prefix/bin/bazel" --nohome_rc "$@"; }

work=$(mktemp -d)
trap 'cd "$work/consumer" && bazel clean --expunge; rm -rf "$work"' EXIT
cp -r examples/consumer "$work/consumer"

# A repository of the files as they are now, committed or not.
mkdir "$work/runnel"
git ls-files -z --cached --others --exclude-standard |
  tar -c --null --ignore-failed-read --files-from=- | tar -xC "$work/runnel"

if [[ ${2:-} != --from-source ]]; then
  tools/bazel build --remote_download_all //examples:fashion_mnist
  # Some code knows where it was compiled: an op names its file, and the loader of plugins its
  # repository. That is compiled again, and so are the examples.
  (cd bazel-bin && find . -path '*/_objs/*.pic.o' -not -path './ops/*' -not -path './examples/*' \
    -not -path './external/*' -not -name shared_object.pic.o -not -name '*_test.pic.o' |
    tar -c --files-from=- --transform='s/[.]pic[.]o$/.o/') | tar -xC "$work/runnel"
  sed -i 's|@rules_cc//cc:defs.bzl|//tools:reused_objects.bzl|' \
    "$work"/runnel/{tools/cc.bzl,cc/generator/wrappers.bzl}
fi

echo "build --disk_cache='$(dirname "$prefix")/objects'" >>"$work/consumer/.bazelrc"
if [[ $kind == workspace ]]; then
  echo "common --config=workspace"
else
  mkdir "$work/modules"
  tools/local_modules.sh "$work/modules"
fi >>"$work/consumer/.bazelrc"

cd "$work/runnel"
git init --quiet --initial-branch=main
git -c core.compression=0 add --all
git -c user.name=test -c user.email=test@localhost commit --quiet --message=Snapshot

cd "$work/consumer"
sed -i "s|/path/to|$work|; s|COMMIT|$(git -C ../runnel rev-parse HEAD)|" MODULE.bazel
compiler=conda-forge
if [[ $kind == own-toolchain ]]; then
  cat >>MODULE.bazel <<'TEXT'
detected = use_extension("@bazel_tools//tools/cpp:cc_configure.bzl", "cc_configure_extension")
use_repo(detected, "local_config_cc_toolchains")
register_toolchains("@local_config_cc_toolchains//:all")
TEXT
  echo "build --cxxopt=-std=c++20" >>.bazelrc
  compiler=$(gcc -dumpfullversion)
fi

bazel build --remote_download_all //...
grep -qaF "$compiler" bazel-bin/_objs/fit/fit.*o
bazel-bin/fit | tee "$work/output"
grep -qx 'The gradient ran on onednn' "$work/output"
grep -qx 'w = 2.00' "$work/output"

[[ $kind != own-toolchain ]] || exit 0
bazel run @runnel//examples:fashion_mnist -- --max-steps 200 --kernels onednn | tee "$work/output"
grep -q 'run on: .*onednn' "$work/output"
grep -qE 'test accuracy: 0\.[89]' "$work/output"
