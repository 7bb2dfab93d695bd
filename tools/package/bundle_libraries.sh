#!/usr/bin/env bash
# Gives ROOT/bin/* and ROOT/lib/*.so the environment's libraries that they need, and makes the whole
# work from any folder. Prints the path in the environment of each that it copies.
# Usage: bundle_libraries.sh ENVIRONMENT TOOL_PREFIX ROOT
# shellcheck disable=SC2016 # $ORIGIN is for the loader.
set -euo pipefail
export LC_ALL=C

environment=$1
tool_prefix=$2
cd "$3"
private=lib/runnel
mkdir "$private"

# MPI must be the one whose mpirun starts the job, so it is left to the machine.
files=(bin/* lib/*.so)
for ((i = 0; i < ${#files[@]}; ++i)); do
  for needed in $(patchelf --print-needed "${files[i]}"); do
    case $needed in
      libmpi.*) continue ;;
      libstdc++.* | libgcc_s.*) copy=lib/$needed ;;
      *) copy=$private/$needed ;;
    esac
    [[ -e $environment/lib/$needed && ! -e $copy ]] || continue
    install "$environment/lib/$needed" "$copy"
    realpath --relative-to="$environment" "$environment/lib/$needed"
    files+=("$copy")
  done
done
ln -s libstdc++.so.6 lib/libstdc++.so
"${tool_prefix}strip" --strip-unneeded "${files[@]}"

# A program may have its own version of any of these libraries, such as protobuf or OpenSSL. The
# loader keeps one library of each name, and binds all to the first definition of each symbol. So
# ours get other names, and so do their symbols, except those of the C and C++ runtimes.
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
symbols() { "${tool_prefix}nm" -D --format=just-symbols "$@"; }
names() { cut -d@ -f1 | sort -u; }
{
  symbols --defined-only lib/libstdc++.so.6 lib/libgcc_s.so.1
  symbols --undefined-only "${files[@]}" | grep @GLIBC_
} | names >"$work/runtime"
symbols --defined-only "$private"/* | names | comm -23 - "$work/runtime" >"$work/bundled"

replacements=()
for file in "${files[@]}"; do
  [[ $file != lib/libstdc++.* && $file != lib/libgcc_s.* ]] || continue
  symbols "$file" | names | comm -12 - "$work/bundled" | sed 's/.*/& &.runnel/' >"$work/renames"
  [[ ! -s $work/renames ]] || patchelf --rename-dynamic-symbols "$work/renames" "$file"
  [[ $file == "$private"/* ]] || continue
  name=${file##*/}
  patchelf --set-soname "librunnel-${name#lib}" "$file"
  mv "$file" "$private/librunnel-${name#lib}"
  replacements+=(--replace-needed "$name" "librunnel-${name#lib}")
done

relink() {
  for file in "${@:2}"; do
    patchelf "${replacements[@]}" "$file"
    patchelf --set-rpath "$1" "$file"
  done
}
relink '$ORIGIN/../lib/runnel:$ORIGIN/../lib' bin/*
relink '$ORIGIN/runnel:$ORIGIN' lib/librunnel*.so
relink '$ORIGIN:$ORIGIN/..' "$private"/*
