#!/usr/bin/env bash
# Gives ROOT/bin/* and ROOT/lib/*.so the environment's libraries that they need, and makes the whole
# work from any folder. Prints the path in the environment of each that it copies.
# Usage: bundle_libraries.sh ENVIRONMENT ROOT
# shellcheck disable=SC2016 # $ORIGIN is for the loader.
set -euo pipefail
export LC_ALL=C

environment=$1
cd "$2"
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
x86_64-conda-linux-gnu-strip --strip-unneeded "${files[@]}"

# A program may have its own version of these libraries. The loader would bind both copies to the
# first definition of each symbol, so ours get a suffix, and each library that has one gets a name
# of its own. Abseil's names hold its version already.
unversioned='google(8|_2f)protobuf|utf8_range|3re2|grpc|gpr_|upb|address_sorting|dnnl|3hwy'
unversioned+='|5arrow|7parquet|6snappy|6crc32c|6google|6gflags|[0-9]fL[A-Z]'
renames=$(mktemp)
trap 'rm "$renames"' EXIT
replacements=()
for file in "${files[@]}"; do
  x86_64-conda-linux-gnu-nm -D --without-symbol-versions --format=just-symbols "$file" |
    { grep -E "$unversioned" || true; } | sort -u | sed 's/.*/& &.runnel/' >"$renames"
  [[ -s $renames ]] || continue
  patchelf --rename-dynamic-symbols "$renames" "$file"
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
