#!/usr/bin/env bash
# Runs all tests under the sanitizers. Arguments go to Bazel.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

status=0
# The first two can share a build.
tools/bazel test --config=asan --config=ubsan --keep_going --build_tests_only "$@" //... || status=1
tools/bazel test --config=tsan --keep_going --build_tests_only "$@" //... || status=1
exit $status
