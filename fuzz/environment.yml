# libFuzzer, apart from the build's environment so that users never download it.
channels:
  - conda-forge
dependencies:
  - compiler-rt=22.1
