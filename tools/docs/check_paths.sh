#!/usr/bin/env bash
# Checks that the files and folders that Markdown pages name in backticks exist. Run it from the
# repository's root, with the pages as arguments. Links are checked by lychee.
#
# A code span counts as a path if its first word has a slash, and either starts with a folder of the
# root or ends in a slash or a source file's extension. The path may be relative to the root or to
# the page, be an include path ("runnel/..."), or hold a *. Words with capitals are placeholders.
set -uo pipefail

# A checkpoint is named by its prefix.
exists() { compgen -G "${1%/}" >/dev/null || [[ -e $1.index ]]; }

status=0
for page; do
  # The backticks are the pattern's, not the shell's.
  # shellcheck disable=SC2016
  while IFS=':` ' read -r line path _; do
    [[ $path =~ ^\.?[a-z][a-z0-9_]*/[a-z0-9_./*-]*$ ]] || continue
    [[ -d ${path%%/*} || $path =~ (/|\.(awk|bzl|c|cc|h|md|proto|py|sh|yml))$ ]] || continue
    if ! exists "${path#runnel/}" && ! exists "$(dirname "$page")/$path"; then
      echo "$page:$line: there is no $path"
      status=1
    fi
  done < <(grep -n -o '`[^`]*`' "$page" | sed 's/:`/:/')
done
exit $status
