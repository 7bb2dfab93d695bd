#!/usr/bin/env bash
# Runs everything that a release must pass, and ends with "PASSED: NAME" or "FAILED: NAME" for each
# stage. Names of stages, as arguments, choose some.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# A new seed each day gives cases that the code has not met. Those that fail stay, to be run again.
oracles() {
  local answers seed
  answers=$(mktemp -d) && seed=$(date +%Y%m%d) || return
  echo "Drawing the answers of TensorFlow and ONNX Runtime from seed $seed into $answers"
  tools/oracle/check.sh "$answers" "$seed" && tools/oracle/onnx/check.sh "$answers" "$seed" &&
    tools/oracle/check_c_api.sh && rm -r "$answers"
}

run_stage() {
  case $1 in
    lint) tools/lint/check.sh --all ;;
    tests) tools/bazel test //... --keep_going ;;
    oracles) oracles ;;
    package) tools/test_package.sh ;;
    consumer) tools/test_consumer.sh --from-source ;;
    sanitizers) tools/test_sanitizers.sh ;;
    *) echo "error: there is no stage called $1" >&2 && return 1 ;;
  esac
}

(($# > 0)) || set -- lint tests oracles package consumer sanitizers
results=()
for stage; do
  if run_stage "$stage"; then results+=("PASSED: $stage"); else results+=("FAILED: $stage"); fi
done
printf '%s\n' "${results[@]}"
[[ ${results[*]} != *FAILED* ]]
