#!/usr/bin/env bash
# Runs everything that a release must pass, and ends with "PASSED: NAME" or "FAILED: NAME" for each
# stage. Names of stages, as arguments, choose some.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# A new seed each day gives cases that the code has not met. They stay if a stage fails.
answers=$(mktemp -d) || exit 1
seed=$(date +%Y%m%d)

oracles() {
  tools/oracle/check.sh "$answers" "$seed" && tools/oracle/onnx/check.sh "$answers" "$seed" &&
    tools/oracle/check_c_api.sh
}

run_stage() {
  case $1 in
    lint) tools/lint/check.sh --all ;;
    tests) tools/bazel test //... --keep_going ;;
    oracles) oracles ;;
    package) tools/test_package.sh ;;
    workspace) tools/test_consumer.sh workspace --from-source ;;
    module) tools/test_consumer.sh module && tools/test_consumer.sh own-toolchain ;;
    aarch64) tools/oracle/check.sh "$answers" "$seed" aarch64 ;;
    sanitizers) tools/test_sanitizers.sh ;;
    *) echo "error: there is no stage called $1" >&2 && return 1 ;;
  esac
}

(($# > 0)) || set -- lint tests oracles package workspace module aarch64 sanitizers
results=()
for stage; do
  if run_stage "$stage"; then results+=("PASSED: $stage"); else results+=("FAILED: $stage"); fi
done
printf '%s\n' "${results[@]}"
if [[ ${results[*]} == *FAILED* ]]; then
  echo "Any answers that were drawn, from seed $seed, are in $answers."
  exit 1
fi
rm -r "$answers"
