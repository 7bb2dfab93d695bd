# What draws TensorFlow's answers. The build and the tests need none of it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - tensorflow-cpu=2.19.1
