# What draws ONNX Runtime's answers. The build and the tests need none of it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - onnx=1.21
  - onnxruntime=1.24
