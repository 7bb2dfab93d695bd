#!/usr/bin/env bash
# Runs the linters, and prints "PASSED: NAME" or "FAILED: NAME" for each. All see the whole tree but
# clang-tidy, which is slow: it gets what changed since the commit in tools/lint/linted_commit.
#   --all  gives clang-tidy every file too, and records the commit if that passes with no edit pending
#   --fix  only reformats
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
mapfile -t starlark < <(files '*BUILD' '*WORKSPACE' '*MODULE.bazel' '*.bzl')
mapfile -t python < <(files '*.py')
mapfile -t markdown < <(files '*.md')
mapfile -t shell < <(files '*.sh' .ci/run tools/bazel tools/mpirun)

# These two ask for files that Debian's rules_cc does not have.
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
check links "$bin/lychee" --offline --include-fragments --no-progress "${markdown[@]}"
check paths tools/docs/check_paths.sh "${markdown[@]}"
check ruff "$bin/ruff" check --no-cache --quiet "${python[@]}"
check ruff-format "$bin/ruff" format --no-cache --check --quiet "${python[@]}"
# The scripts about trees, serving, models and ONNX go apart, since some have the names of others.
mypy=("$bin/mypy" --strict --ignore-missing-imports --cache-dir=/dev/null)
mapfile -t python_of_trees < <(files '*/trees/*.py')
mapfile -t python_of_models < <(files 'tools/oracle/models/*.py')
mapfile -t python_of_onnx < <(files 'tools/oracle/onnx/*.py')
mapfile -t python_of_pretrained < <(files '*/pretrained/*.py')
mapfile -t python_of_serving < <(files '*/serving/*.py')
mapfile -t other_python < <(files '*.py' ':!*/serving/*' ':!*/trees/*' ':!*/pretrained/*' ':!tools/oracle/models' ':!tools/oracle/onnx')
check mypy "${mypy[@]}" "${other_python[@]}"
check mypy-trees "${mypy[@]}" "${python_of_trees[@]}"
check mypy-serving "${mypy[@]}" "${python_of_serving[@]}"
# Models derive from tf.Module and use @tf.function, and TensorFlow declares no types.
check mypy-models "${mypy[@]}" --allow-subclassing-any --allow-untyped-decorators "${python_of_models[@]}"
# The linters' environment lacks PyTorch, so its modules have no types here.
check mypy-onnx "${mypy[@]}" --allow-subclassing-any "${python_of_onnx[@]}"
check mypy-pretrained "${mypy[@]}" --allow-subclassing-any "${python_of_pretrained[@]}"

tidy=(tools/bazel build --config=clang-tidy //...)
if [[ ${1:-} == --all ]]; then
  check clang-tidy "${tidy[@]}"
  if ((status == 0)) && [[ -z $(git status --porcelain) ]]; then
    git rev-parse HEAD >tools/lint/linted_commit
    echo "Recorded this commit in tools/lint/linted_commit."
  fi
else
  sources=$(tools/lint/changed_sources.sh "$(<tools/lint/linted_commit)") || exit 1
  echo "clang-tidy gets $(wc -w <<<"$sources") of $(files '*.c' '*.cc' | wc -l) source files."
  check clang-tidy "${tidy[@]}" --aspects_parameters=only="${sources//$'\n'/,},"
fi
exit $status
