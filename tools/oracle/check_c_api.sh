#!/usr/bin/env bash
# Compiles c/transcript with TensorFlow's headers, and compares what it prints with expected.txt:
# linked to libtensorflow, linked to Runnel, and linked to the first but loading the second.
# Usage: [LIBTENSORFLOW=PREFIX] tools/oracle/check_c_api.sh [--record]
#   --record  only writes expected.txt, from libtensorflow
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
theirs=${LIBTENSORFLOW:-$(tools/environment.sh tools/oracle/libtensorflow.yml)}
gcc=$(tools/environment.sh environment.yml)/bin/x86_64-conda-linux-gnu-gcc
expected=c/transcript/expected.txt
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# build NAME FOLDER LIBRARY
build() {
  "$gcc" -std=c11 -DWITH_TENSORFLOWS_HEADERS -I"$theirs/include" c/transcript/*.c -o "$work/$1" \
    -L"$2" -l"$3" -Wl,--allow-shlib-undefined
}

build theirs "$theirs/lib" tensorflow
LD_LIBRARY_PATH=$theirs/lib TF_CPP_MIN_LOG_LEVEL=3 \
  "$work/theirs" >"$work/printed"
if [[ ${1:-} == --record ]]; then
  cp "$work/printed" "$expected"
  exit
fi
diff "$expected" "$work/printed"

tools/bazel build //c:librunnel_c.so
cp bazel-bin/c/librunnel_c.so bazel-bin/plugins/onednn/librunnel_onednn.so "$work"
build ours "$work" runnel_c
LD_LIBRARY_PATH=$work "$work/ours" | diff "$expected" -
ln -s librunnel_c.so "$work/libtensorflow.so.2"
LD_LIBRARY_PATH=$work "$work/theirs" | diff "$expected" -
echo PASSED
