// Between tensors and their messages.

#pragma once

#include "runnel/core/framework/tensor.h"
#include "runnel/core/proto/tensor.pb.h"

namespace runnel {

// kInvalid for one that Runnel lacks. A reference counts as what it refers to.
DType DTypeFromProto(int type);
// As in "complex64", whether or not Runnel has it.
std::string ProtoDTypeName(int type);

StatusOr<Shape> ShapeFromProto(const proto::TensorShapeProto& message);
void ShapeToProto(const Shape& shape, proto::TensorShapeProto& message);

// A message can ask for many copies of one value. Their bytes come out of `spare_bytes`, and if
// that does not last, nothing is allocated.
StatusOr<Tensor> TensorFromProto(const proto::TensorProto& message, int64_t& spare_bytes);
Status TensorToProto(const Tensor& tensor, proto::TensorProto& message);

}  // namespace runnel
