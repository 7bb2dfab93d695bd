# Everything that building and testing needs. tools/environment.sh installs it.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - benchmark=1.9.5
  - cli11=2.7
  - dlpack=1.3
  - eigen=5.0.1
  - gtest=1.17
  - gxx=15.3
  - indicators=2.3
  - libabseil=20260107.1
  - libarrow=24.0.0=*cpu
  - libcrc32c=1.1
  - libhwy=1.4
  - libiconv=1.18
  - libjpeg-turbo=3.2
  - libparquet=24.0.0
  - libpng=1.6
  - libprotobuf=6.33.5
  - libutf8proc=2.11
  - mold=2.40
  - nlohmann_json=3.12
  - onednn=3.13.4=threadpool*
  - re2=2025.11.05
  - snappy=1.2
  - zlib=1.3
