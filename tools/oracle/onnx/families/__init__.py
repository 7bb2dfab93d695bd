"""The cases of each family of ONNX ops. Each module has a `record(r: Recorder)`."""
