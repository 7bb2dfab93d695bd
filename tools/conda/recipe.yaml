# The package of //:package, for conda. docs/building.md has the commands.

package:
  name: runnel
  version: "2"

source:
  path: ../..

build:
  skip: not (linux and x86_64)
  script:
    file: build.sh
    env:
      # The build has a home folder of its own. This lets it share the user's compiler and objects.
      RUNNEL_CACHE: ${{ env.get("RUNNEL_CACHE", default=env.get("HOME") ~ "/.cache/runnel") }}
  dynamic_linking:
    # Its run paths are relative already.
    binary_relocation: false

requirements:
  build:
    - micromamba
  run:
    - __glibc >=2.34

tests:
  - script:
      - runnel ops --json
      - test -f "$PREFIX/lib/cmake/Runnel/RunnelConfig.cmake"

about:
  summary: Trains and serves machine-learning models inside a C++ program
