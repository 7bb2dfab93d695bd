#!/usr/bin/env bash
# Prints the C and C++ sources on which clang-tidy may now say something else than at a commit: those
# that changed, and those that include a changed header, directly or not.
# Usage: tools/lint/changed_sources.sh COMMIT
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
commit=$1

# A shallow clone lacks the commit, and other rules may find fault anywhere.
if ! git diff --quiet "$commit" -- .clang-tidy tools/lint/{clang_tidy.bzl,environment.yml} 2>/dev/null; then
  git ls-files --cached --others --exclude-standard '*.c' '*.cc'
  exit
fi

# A header is included by its path, with or without "runnel/", or from its folder by its name.
includers() {
  sed -E 's|^(.*/)?([^/]*)$|"runnel/&"\n"&"\n"\2"|' |
    git grep --untracked --files-with-matches --fixed-strings -f - -- '*.c' '*.cc' '*.h' || true
}

found=$(git diff --name-only --no-renames "$commit" && git ls-files --others --exclude-standard)
before=
while [[ $found != "$before" ]]; do
  before=$found
  found=$({ echo "$before" && includers <<<"$before"; } | sort -u)
done
grep -E '\.cc?$' <<<"$found" || true
