#!/usr/bin/env bash
# Builds and runs examples/consumer as a workspace outside the checkout, with a plain Bazel: neither
# Runnel's .bazelrc nor its wrapper is involved. It reuses most of the checkout's object files;
# with --from-source it compiles everything, as a user's first build does.
set -euo pipefail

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

if [[ ${1:-} != --from-source ]]; then
  tools/bazel build --remote_download_all //examples:fashion_mnist
  # Some code knows where it was compiled: an op names its file, and the loader of plugins its
  # repository. That is compiled again, and so are the examples.
  (cd bazel-bin && find . -path '*/_objs/*.pic.o' -not -path './ops/*' -not -path './examples/*' \
    -not -path './external/*' -not -name shared_object.pic.o -not -name '*_test.pic.o' |
    tar -c --files-from=- --transform='s/[.]pic[.]o$/.o/') | tar -xC "$work/runnel"
  sed -i 's|@rules_cc//cc:defs.bzl|//tools:reused_objects.bzl|' \
    "$work"/runnel/{tools/cc.bzl,cc/generator/wrappers.bzl}
fi

cd "$work/runnel"
git init --quiet --initial-branch=main
git -c core.compression=0 add --all
git -c user.name=test -c user.email=test@localhost commit --quiet --message=Snapshot

cd "$work/consumer"
echo "build --disk_cache='$(dirname "$prefix")/objects'" >>.bazelrc
bazel build //...
bazel-bin/fit | tee "$work/output"
grep -qx 'The gradient ran on onednn' "$work/output"
grep -qx 'w = 2.00' "$work/output"

bazel run @runnel//examples:fashion_mnist -- --max-steps 200 --kernels onednn | tee "$work/output"
grep -q 'run on: .*onednn' "$work/output"
grep -qE 'test accuracy: 0\.[89]' "$work/output"
