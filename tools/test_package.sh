#!/usr/bin/env bash
# Builds the package, and uses it outside the checkout with the machine's own g++, CMake and
# pkg-config, and no variables set.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
checkout=$PWD

tools/bazel build //:package //examples:fashion_mnist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -rL bazel-bin/examples/fashion_mnist.runfiles/runnel_fashion_mnist "$work/data"
cp -r examples "$work/source"
mkdir "$work/any folder"
tar -xzf bazel-bin/runnel.tar.gz -C "$work/any folder"
cd "$work"
package="$work/any folder/runnel"

bare() { env -i PATH=/usr/bin:/bin "$@"; }
# prints PATTERN COMMAND...: the command succeeds, and has nothing on standard error.
prints() {
  bare "${@:2}" >output 2>errors && [[ ! -s errors ]] && grep -E "$1" output && return
  cat output errors
  echo "FAILED: ${*:2}"
  return 1
}

echo "Only the C library and MPI come from elsewhere."
find "$package/bin" "$package/lib" -type f -perm -u+x -exec ldd {} + | grep ' => ' |
  grep -vF "$package/" | grep -vE 'lib(c|m|dl|rt|pthread|resolv|util|mpi)\.so' >strays || true
diff /dev/null strays

echo "Every symbol is found under its new name."
bare ldd -r "$package"/bin/runnel "$package"/lib/librunnel*.so | grep -P 'undefined symbol: \S+\.runnel' >unbound || true
diff /dev/null unbound

echo "CMake"
bare cmake -S source -B build -DCMAKE_PREFIX_PATH="$package" >/dev/null
bare cmake --build build --parallel "$(nproc)" >/dev/null
prints 'run on: .*onednn' build/fashion_mnist --data-dir data --max-steps 200 --kernels onednn --export model
grep -E 'test accuracy: 0\.[89]' output
prints 'test accuracy' build/fashion_mnist_ps --data-dir data --max-steps 10 --logdir ps_logs
prints serving_default "$package/bin/runnel" inspect model
printf 'x,y\n1,2\n3,4\n' >rows.csv
prints . "$package/bin/runnel" trees train --data rows.csv --label y --objective regression --model trees
cp -r "$checkout/text/testdata/bert" "$checkout"/text/testdata/*.json .
mv tokenizer.json bert
prints '"rows":5' "$package/bin/runnel" embed bert --texts texts.json --out vectors.npy --json
prints http://localhost build/embedded_server bert </dev/null

echo "The C API exports only its own names, and gives what TensorFlow does."
nm -D --defined-only --format=just-symbols "$package/lib/librunnel_c.so" | grep -vE '^(TFE?_|VERS_)' >strays || true
diff /dev/null strays
cp -r "$checkout/c" .
printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(transcript C)' 'find_package(Runnel REQUIRED)' \
  'file(GLOB sources transcript/*.c)' "add_executable(print \${sources})" \
  'target_link_libraries(print Runnel::c)' >c/CMakeLists.txt
bare cmake -S c -B c_build -DCMAKE_PREFIX_PATH="$package" >/dev/null
bare cmake --build c_build >/dev/null
bare c_build/print 2>&1 | diff c/transcript/expected.txt -

echo "What a program loads for inference is under 100 MB."
ldd "$package"/lib/librunnel{,_onednn}.so | grep -oP "=> \K$package.*(?= \()" |
  xargs -d '\n' realpath "$package"/lib/librunnel{,_onednn}.so | sort -u |
  xargs -d '\n' cat | wc -c | tee bytes
(($(<bytes) < 100000000))

echo "pkg-config, beside Debian's protobuf, Abseil and gRPC"
# A shell would split what pkg-config prints at a space.
mv "$package" runnel
"$checkout/third_party/debian_package.sh" debian libprotobuf-dev '^libprotobuf[0-9]+$' libabsl-dev \
  '^libabsl[0-9]+$' libgrpc-dev '^libgrpc[0-9]+$' '^libgrpc[+]{2}(-dev|[0-9.]+)$' \
  '^libre2-[0-9]+$' libc-ares2
read -ra flags <<<"$(bare PKG_CONFIG_PATH="$work/runnel/lib/pkgconfig" pkg-config --cflags --libs runnel)"
theirs=$work/debian/usr/lib/x86_64-linux-gnu
bare g++ "$checkout/tools/package/beside_protobuf.cc" -o beside "${flags[@]}" -isystem debian/usr/include \
  -L"$theirs" -Wl,--disable-new-dtags,-rpath,"$theirs" -lgrpc++ -lgrpc -lgpr -lprotobuf \
  -labsl_strings -labsl_synchronization
prints ': 6$' ./beside
read -ra flags <<<"$(bare PKG_CONFIG_PATH="$work/runnel/lib/pkgconfig" pkg-config --cflags --libs runnel_c)"
bare gcc c/transcript/*.c -o print "${flags[@]}"
bare ./print 2>&1 | diff c/transcript/expected.txt -
echo PASSED
