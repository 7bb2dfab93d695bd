#!/usr/bin/env bash
# Lays out the package and packs it. package.bzl sets the variables.
# Usage: assemble.sh ARCHIVE
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/runnel
export PATH=$PATH:$ENVIRONMENT/bin
read -ra libraries <<<"${LIBRARIES:?}"
read -ra headers <<<"${HEADERS:?}"
read -ra include_flags <<<"${INCLUDE_FLAGS:?}"

install -D "$COMMAND" "$root/bin/runnel"
install -Dt "$root/lib" "${libraries[@]}"
install -m644 -Dt "$root/lib/cmake/Runnel" "$here/RunnelConfig.cmake"
install -m644 -Dt "$root/lib/pkgconfig" "$here"/runnel{,_c,_serving,_text}.pc

printf '#include "%s"\n' "${headers[@]}" |
  x86_64-conda-linux-gnu-g++ -std=c++20 -MM "${include_flags[@]}" -x c++ - |
  grep -oE '[^ ]*_virtual_includes/[^ ]+' | while read -r header; do
  install -m644 -D "$header" "$root/include/${header#*_virtual_includes/*/}"
done

# The examples read their flags with it.
mkdir -p "$root/share/runnel/cli11"
cp -rL "$ENVIRONMENT/include/CLI" "$root/share/runnel/cli11"

target=$(dirname "${TARGET_LIBRARIES:?}")
"$here/bundle_libraries.sh" "$target" "${TOOL_PREFIX:?}" "$root" |
  "$here/copy_licences.sh" "$target" "$root/share/runnel/licences"
# What is compiled in.
printf '%s\n' include/{CLI/CLI.hpp,dlpack/dlpack.h,eigen3/Eigen/Core,indicators/progress_bar.hpp} \
  include/{boost/beast.hpp,nlohmann/json.hpp} bin/bazel-real |
  "$here/copy_licences.sh" "$ENVIRONMENT" "$root/share/runnel/licences"

tar -C "$work" --sort=name --mtime=2000-01-01Z --owner=0 --group=0 --numeric-owner -c runnel |
  gzip -3n >"$1"
