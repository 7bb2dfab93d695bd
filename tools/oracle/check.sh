#!/usr/bin/env bash
# Compares `runnel` with TensorFlow on every op case and every model, with and without the compiler.
# The answers, about 600 MB, are drawn into FOLDER unless it has them already.
# Usage: tools/oracle/check.sh FOLDER [SEED [aarch64]]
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

runnel=$answers/runnel
tools/bazel run ${3:+"--config=$3"} --script_path="$runnel" //cli:runnel
status=0
for flag in "" --no-optimize; do
  # An emulator is about a hundred times slower.
  options=(--runnel "$runnel" ${flag:+"$flag"} ${3:+--timeout=3600})
  "$python" tools/oracle/ops/check.py "${options[@]}" --cases "$answers/ops" || status=1
  "$python" tools/oracle/models/check.py "${options[@]}" --models "$answers/models" || status=1
done
exit $status
