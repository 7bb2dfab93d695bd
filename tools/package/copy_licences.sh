#!/usr/bin/env bash
# Reads paths in a conda environment, and copies the licence of each package that has one of them.
# Usage: copy_licences.sh ENVIRONMENT FOLDER <PATHS
set -euo pipefail

environment=$1
folder=$2
mkdir -p "$folder"

# A record has one top-level field on each line.
field() { grep -m1 -oP "^ {2,4}\"$1\": \"\K[^\"]*" "$2"; }

while read -r path; do
  grep -lF "\"$path\"" "$environment"/conda-meta/*.json || {
    echo "error: no conda package has $path" >&2
    exit 1
  }
done | sort -u | while read -r record; do
  package=$(basename "$record" .json)
  unpacked=$(field extracted_package_dir "$record")
  if [[ ! -d $unpacked/info ]]; then
    echo "error: conda's cache no longer has $package; delete $environment and try again" >&2
    exit 1
  fi
  echo "$package: $(field license "$record")" >>"$folder/INDEX"
  if [[ -d $unpacked/info/licenses ]]; then cp -rL "$unpacked/info/licenses" "$folder/$package"; fi
done
