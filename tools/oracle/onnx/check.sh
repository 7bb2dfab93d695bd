#!/usr/bin/env bash
# Compares Runnel with ONNX Runtime on new cases of every op, which are drawn into FOLDER. Then it
# runs the ONNX standard's own tests, with and without the compiler.
# Usage: tools/oracle/onnx/check.sh FOLDER [SEED]
set -euo pipefail
cases=$(realpath -m "${1:?usage: tools/oracle/onnx/check.sh FOLDER [SEED]}")/onnx
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."
python=("$(tools/environment.sh tools/oracle/onnx/environment.yml)/bin/python" -B)

"${python[@]}" tools/oracle/onnx/generate.py --seed "${2:-0}" --out "$cases"
tools/bazel build //cli:runnel //cc/onnx:cases_test
status=0
ONNX_CASES=$cases bazel-bin/cc/onnx/cases_test --gtest_brief=1 || status=1
for flag in "" --no-optimize; do
  "${python[@]}" tools/oracle/onnx/check_standard.py --runnel bazel-bin/cli/runnel ${flag:+"$flag"} || status=1
done
exit $status
