"""Each public function of these modules writes FOLDER/model.onnx and FOLDER/request/INPUT.npy."""
