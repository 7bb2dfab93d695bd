// Tensors as an ONNX file holds them, and the way to and from Runnel's.

#pragma once

#include <string>
#include <string_view>

#include "runnel/core/framework/tensor.h"

namespace runnel::onnx {

// The numbers are those of ONNX's TensorProto.DataType.
enum class ElementType : int {
  kUndefined = 0,
  kFloat = 1,
  kUInt8 = 2,
  kInt8 = 3,
  kUInt16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUInt32 = 12,
  kUInt64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBFloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUInt4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUInt2 = 25,
  kInt2 = 26,
};

struct ElementTraits {
  ElementType type;
  std::string_view name;
  // Of one element in a file. 0 for a string.
  int bits;
  // What holds its values in a graph.
  DType dtype;
  // Whether Runnel lacks the type, so that `dtype` is a wider one: float for the floats of 8 bits
  // or fewer, and int8 or uint8 for the integers of 4 or 2.
  bool is_emulated = false;
};

// UNIMPLEMENTED for a number that is no ElementType, or is kUndefined.
StatusOr<ElementTraits> TraitsOfElement(int64_t number);
inline StatusOr<ElementTraits> TraitsOfElement(ElementType type) {
  return TraitsOfElement(static_cast<int64_t>(type));
}

// kUndefined if ONNX has none like it.
ElementType ElementTypeOf(DType dtype);

struct StoredTensor {
  std::string name;
  ElementType type = ElementType::kUndefined;
  Shape shape = {};
  // The strings, or else a uint8 vector of the bytes that ONNX's `raw_data` would have. They may be
  // those of a MappedFile, at any alignment.
  Tensor data = {};
};

// Whether Decode gives the same bytes under another type, with no copy.
bool DecodesInPlace(const StoredTensor& stored);

StatusOr<Tensor> Decode(const StoredTensor& stored);

// It shares the tensor's elements.
StatusOr<StoredTensor> Encode(std::string name, const Tensor& tensor);

}  // namespace runnel::onnx
