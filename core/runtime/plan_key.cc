#include "runnel/core/runtime/plan_key.h"

#include <algorithm>

#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/deciding_arguments.h"
#include "runnel/core/runtime/shape_cache.h"

namespace runnel {

PlanKey::PlanKey(std::span<const Tensor> arguments, std::span<const int> deciding)
    : arguments_(arguments), deciding_(deciding) {
  ShapeHash hash;
  for (const Tensor& argument : arguments) hash.Add(argument.shape());
  for (const int i : deciding) {
    const Tensor* value = ValueOf(i);
    if (value == nullptr) continue;
    for (const uint8_t byte :
         std::span(static_cast<const uint8_t*>(value->data()), ByteSize(*value)))
      hash.Add(byte);
  }
  hash_ = hash.value();
}

PlanKey::PlanKey(std::span<const Shape> shapes) : shapes_(shapes) {
  ShapeHash hash;
  for (const Shape& shape : shapes) hash.Add(shape);
  hash_ = hash.value();
}

const Tensor* PlanKey::ValueOf(size_t i) const {
  const bool is_in_key = std::ranges::binary_search(deciding_, static_cast<int>(i)) &&
                         arguments_[i].num_elements() <= kMostDecidingElements;
  return is_in_key ? &arguments_[i] : nullptr;
}

StatusOr<std::vector<ValueInfo>> PlanKey::Describe(const FunctionBody& function) const {
  std::vector<ValueInfo> infos;
  infos.reserve(function.arguments.size());
  for (size_t i = 0; i < function.arguments.size(); ++i) {
    const ValueInfo& declared = function.arguments[i].info();
    infos.push_back({.dtype = declared.dtype, .shape = ShapeOf(i), .handle = declared.handle});
    if (const Tensor* value = ValueOf(i)) {
      RUNNEL_ASSIGN_OR_RETURN(infos.back().constant, CopyTensor(*value));
    }
  }
  return infos;
}

bool PlanKey::Matches(std::span<const ValueInfo> described) const {
  for (size_t i = 0; i < described.size(); ++i) {
    const Tensor& known = described[i].constant;
    const Tensor* value = ValueOf(i);
    if (described[i].shape != ShapeOf(i) || known.has_value() != (value != nullptr) ||
        (value != nullptr && !SameBits(known, *value)))
      return false;
  }
  return true;
}

}  // namespace runnel
