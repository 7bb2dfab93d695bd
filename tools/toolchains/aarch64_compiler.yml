# What runs on x86-64 to build for aarch64, and to run the result.
channels:
  - conda-forge
dependencies:
  - gxx_linux-aarch64=15.2
  - qemu-execve-aarch64=10.2
