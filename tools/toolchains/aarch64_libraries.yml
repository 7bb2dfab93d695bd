# The libraries for linux-aarch64. Those that are only headers come from environment.yml, whose protoc
# must be of this protobuf's version.
channels:
  - conda-forge
dependencies:
  - libabseil=20260107.1
  - libarrow=23.0.1=*cpu
  - libcrc32c=1.1
  - libgrpc=1.78
  - libhwy=1.3
  - libiconv=1.18
  - libjpeg-turbo=3.2
  - libparquet=23.0.1
  - libpng=1.6
  - libprotobuf=6.33.5
  - libutf8proc=2.11
  - openssl=3.6
  - pcre2=10.47
  - prometheus-cpp=1.3
  - re2=2025.11.05
  - snappy=1.2
  - zlib=1.3
