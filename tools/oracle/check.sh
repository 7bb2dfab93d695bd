#!/usr/bin/env bash
# Compares `runnel` with TensorFlow on every op case and every model, with and without the compiler.
# The answers, about 600 MB, are drawn into FOLDER unless it has them already.
# Usage: tools/oracle/check.sh FOLDER [SEED [aarch64]]
set -euo pipefail
answers=$(realpath -m "${1:?usage: tools/oracle/check.sh FOLDER [SEED [aarch64]]}")
seed=${2:-0}
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
python=$(tools/environment.sh tools/oracle/environment.yml)/bin/python

for kind in ops models; do
  [[ ! -e $answers/$kind.$seed.finished ]] || continue
  rm -f "$answers/$kind".*.finished
  "$python" tools/oracle/$kind/generate.py --seed "$seed" --out "$answers/$kind"
  touch "$answers/$kind.$seed.finished"
done

status=0
case ${3:-} in
  "")
    tools/bazel build //cli:runnel //kernels:tensorflow_test
    # Unlike the command, this also compares the inferred shapes.
    OP_CASES=$answers/ops bazel-bin/kernels/tensorflow_test --gtest_brief=1 || status=1
    options=(--runnel "$PWD/bazel-bin/cli/runnel")
    for flag in "" --no-optimize; do
      "$python" tools/oracle/ops/check.py "${options[@]}" ${flag:+"$flag"} --cases "$answers/ops" || status=1
    done
    ;;
  aarch64)
    tools/bazel build --config=aarch64 //cli:runnel //kernels:tensorflow_test
    emulate=$(tools/bazel info output_base)/external/runnel_conda_aarch64/emulate
    printf '#!/bin/bash\nexec %q %q "$@"\n' "$emulate" "$(realpath bazel-bin/cli/runnel)" >"$answers/runnel"
    chmod +x "$answers/runnel"
    options=(--runnel "$answers/runnel" --timeout 3600)
    # QEMU takes half a second to start the command, so one process runs all the op cases, both ways.
    OP_CASES=$answers/ops "$emulate" bazel-bin/kernels/tensorflow_test --gtest_brief=1 || status=1
    ;;
  *) echo "error: there is no build for $3" >&2 && exit 2 ;;
esac
for flag in "" --no-optimize; do
  "$python" tools/oracle/models/check.py "${options[@]}" ${flag:+"$flag"} --models "$answers/models" || status=1
done
exit $status
