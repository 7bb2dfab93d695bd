# The linters, apart from the build's environment so that users never download them.
channels:
  - conda-forge
dependencies:
  - buildifier=8.5
  - clang-22=22.1
  - clang-tools=22.1
  - lychee=0.23
  - mypy=1
  - ruff=0
  - shellcheck=0
