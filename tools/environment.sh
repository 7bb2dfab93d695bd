#!/usr/bin/env bash
# Installs the conda environment that a file describes, once, and prints its folder.
# Usage: tools/environment.sh ENVIRONMENT.yml [PLATFORM]
set -euo pipefail

description=$1
cache=${RUNNEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/runnel}
# Bazel does not track system headers, so other packages must mean another path.
prefix=$cache/env-$(sha256sum <"$description" | cut -c1-12)
finished=$prefix/.finished

find_client() {
  local name
  for name in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    type -P "$name" && return
  done
  cat >&2 <<'TEXT'
error: Runnel gets its compiler and libraries from conda-forge, and found no conda client.
Install one of micromamba, mamba or conda, put it on PATH, and run this command again.
The smallest is micromamba:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
TEXT
  return 1
}

if [[ ! -e $finished ]]; then
  client=$(find_client)
  mkdir -p "$cache"
  exec 9>"$prefix.lock"
  flock 9
  if [[ ! -e $finished ]]; then
    echo "Installing the packages of $description into $prefix" >&2
    rm -rf "$prefix" # What an interrupted run left.
    # This keeps conda from adding its default channels. It can fail on "nodefaults" in the file.
    CONDA_CHANNELS=conda-forge CONDA_SUBDIR=${2:-linux-64} \
      "$client" env create --yes --quiet --prefix "$prefix" --file "$description" >&2
    touch "$finished"
  fi
fi
echo "$prefix"
