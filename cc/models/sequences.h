// ONNX's sequences and optionals as the inputs and outputs of a Model. Each is a scalar tensor of
// DType::kVariant.
//
//   RUNNEL_ASSIGN_OR_RETURN(const Tensor images, MakeSequence(DType::kFloat, {small, large}));
//   RUNNEL_ASSIGN_OR_RETURN(const auto outputs, model.Run({{"images", images}}));
//   RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> boxes, ItemsOf(outputs.at("boxes")));

#pragma once

#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// The items may differ in shape.
StatusOr<Tensor> MakeSequence(DType dtype, const std::vector<Tensor>& items);
// It holds a tensor or a sequence. An optional input that is not fed is empty.
StatusOr<Tensor> MakeOptional(const Tensor& value);

// The items of a sequence. An optional has one or none.
StatusOr<std::vector<Tensor>> ItemsOf(const Tensor& container);
bool IsOptional(const Tensor& tensor);

}  // namespace runnel
