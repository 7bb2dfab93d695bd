# What check_c_api.sh compares with.
channels:
  - conda-forge
dependencies:
  - libtensorflow=2.19.1=cpu*
