#!/usr/bin/env bash
# Compares `runnel` with TensorFlow on every op case and every model, with and without the compiler.
# The answers, about 600 MB, are drawn into FOLDER unless it has them already.
# Usage: tools/oracle/check.sh FOLDER [SEED]
set -euo pipefail
answers=$(realpath -m "${1:?usage: tools/oracle/check.sh FOLDER [SEED]}")
seed=${2:-0}
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
python=$(tools/environment.sh tools/oracle/environment.yml)/bin/python

for kind in ops models; do
  [[ ! -e $answers/$kind.$seed.finished ]] || continue
  rm -f "$answers/$kind".*.finished
  "$python" tools/oracle/$kind/generate.py --seed "$seed" --out "$answers/$kind"
  touch "$answers/$kind.$seed.finished"
done

tools/bazel build //cli:runnel
status=0
for flag in "" --no-optimize; do
  runnel=(--runnel "$PWD/bazel-bin/cli/runnel" ${flag:+"$flag"})
  "$python" tools/oracle/ops/check.py "${runnel[@]}" --cases "$answers/ops" || status=1
  "$python" tools/oracle/models/check.py "${runnel[@]}" --models "$answers/models" || status=1
done
exit $status
