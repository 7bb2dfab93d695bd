#!/usr/bin/env bash
# Runs the linters on the whole tree. Prints "PASSED: NAME" or "FAILED: NAME" for each.
# With --fix, only reformats.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit 1
bin=$(tools/environment.sh tools/lint/environment.yml)/bin || exit 1

# Tracked files, and new ones that git does not ignore.
files() {
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    [[ ! -e $file ]] || echo "$file"
  done
}
mapfile -t cc < <(files '*.c' '*.cc' '*.h' '*.proto')
mapfile -t starlark < <(files '*BUILD' '*WORKSPACE' '*.bzl')
mapfile -t python < <(files '*.py')
mapfile -t shell < <(files '*.sh' .ci/run tools/bazel tools/mpirun)

# These two ask for files that the rules_cc of Bazel 7 does not have.
buildifier=("$bin/buildifier" "-warnings=-native-cc-common,-native-cc-info")

if [[ ${1:-} == --fix ]]; then
  "$bin/clang-format" -i "${cc[@]}" && "${buildifier[@]}" -lint=fix "${starlark[@]}" &&
    "$bin/ruff" format --no-cache --quiet "${python[@]}"
  exit
fi

status=0
check() {
  if "${@:2}"; then
    echo "PASSED: $1"
  else
    echo "FAILED: $1"
    status=1
  fi
}
check clang-format "$bin/clang-format" --dry-run --Werror "${cc[@]}"
check buildifier "${buildifier[@]}" -mode=check -lint=warn "${starlark[@]}"
check shellcheck "$bin/shellcheck" "${shell[@]}"
check ruff "$bin/ruff" check --no-cache --quiet "${python[@]}"
check ruff-format "$bin/ruff" format --no-cache --check --quiet "${python[@]}"
# The scripts about trees go apart, since some have the names of others.
mypy=("$bin/mypy" --strict --ignore-missing-imports --cache-dir=/dev/null)
mapfile -t python_of_trees < <(files '*/trees/*.py')
mapfile -t other_python < <(files '*.py' ':!*/trees/*')
check mypy "${mypy[@]}" "${other_python[@]}"
check mypy-trees "${mypy[@]}" "${python_of_trees[@]}"
check clang-tidy tools/bazel build --config=clang-tidy //...
exit $status
