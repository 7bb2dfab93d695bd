#!/usr/bin/env bash
# Stands in for a module registry: fills FOLDER with the modules that Bazel 7 itself depends on, and
# prints the lines of a .bazelrc that use them. C++ needs two, which are the checkout's. The rest are
# empty.
# Usage: tools/local_modules.sh FOLDER
set -euo pipefail
modules=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/bazel build --nobuild //:runnel
for name in platforms rules_cc; do
  cp -rL "$(tools/bazel info output_base)/external/$name" "$modules"
done
for name in platforms rules_cc apple_support buildozer protobuf rules_java rules_license \
  rules_proto rules_python zlib; do
  mkdir -p "$modules/$name"
  echo "module(name = '$name')" >"$modules/$name/MODULE.bazel"
  echo "common --override_module=$name='$modules/$name'"
done
echo "bazel_dep(name = 'platforms')" >>"$modules/rules_cc/MODULE.bazel"
echo "use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')" \
  >>"$modules/platforms/MODULE.bazel"
echo "common --registry=file://$modules --lockfile_mode=off --check_direct_dependencies=off"
