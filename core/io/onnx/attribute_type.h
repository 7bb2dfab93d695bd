// The numbers of ONNX's AttributeProto.AttributeType.

#pragma once

namespace runnel::onnx {

enum class AttributeType : int {
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kStrings = 8,
  kTensors = 9,
  kSparseTensor = 11,
  kType = 13,
};

}  // namespace runnel::onnx
