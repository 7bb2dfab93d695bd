#include "runnel/text/models/packed_weights.h"

#include <algorithm>

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::text::internal {
namespace {

using kernels::PackedLayout;
using kernels::Storage;

Attrs AttrsOf(const PackedLayout& layout) {
  return {{"storage", std::string(kernels::kStorageNames[static_cast<int>(layout.storage)])},
          {"inputs", layout.inputs},
          {"units", layout.units}};
}

// The matrix, and what keeps its bytes alive.
struct Source {
  Tensor keeper;
  kernels::StoredMatrix matrix;
};

StatusOr<Source> SourceOf(const onnx::StoredTensor& stored, bool inputs_first) {
  const DType dtype = onnx::TraitsOfElement(stored.type)->dtype;
  Tensor bytes = stored.data;
  if (dtype == DType::kDouble) {
    RUNNEL_ASSIGN_OR_RETURN(bytes, onnx::Decode(stored));
    RUNNEL_ASSIGN_OR_RETURN(bytes, bytes.ConvertTo(DType::kFloat));
  }
  const Storage storage = dtype == DType::kBFloat16 ? Storage::kBFloat16
                          : dtype == DType::kHalf   ? Storage::kHalf
                                                    : Storage::kFloat;
  const int input_axis = inputs_first ? 0 : 1;
  const PackedLayout sizes = {storage, stored.shape.dim(input_axis),
                              stored.shape.dim(1 - input_axis)};
  return Source{bytes, {sizes, bytes.data(), inputs_first}};
}

}  // namespace

Output PackedMatrix::Multiply(const Scope& s, const Output& x) const {
  return s.Call("_PackedMatMul", {x, bytes}, AttrsOf(layout)).output(0);
}

Output PackedMatrix::Gather(const Scope& s, const Output& ids) const {
  const Output wide = ids.dtype() == DType::kInt32 ? ops::Cast(s, ids, DType::kInt64) : ids;
  return s.Call("_PackedGather", {wide, bytes}, AttrsOf(layout)).output(0);
}

StatusOr<Tensor> PackedWeights::Allocate(int64_t bytes) {
  constexpr int64_t kSlabBytes = int64_t{64} << 20;
  if (bytes > kSlabBytes / 8) return AllocateTensor(DType::kUInt8, {bytes});
  if (used_bytes_ + bytes > slab_bytes_) {
    const int64_t size = std::clamp(file_bytes_, bytes, kSlabBytes);
    RUNNEL_ASSIGN_OR_RETURN(slab_, AllocateAligned(size));
    slab_bytes_ = size;
    used_bytes_ = 0;
  }
  void* const start = static_cast<char*>(slab_.get()) + used_bytes_;
  used_bytes_ += RoundUp(bytes, kAlignment);
  return AdoptTensor(DType::kUInt8, {bytes}, start, slab_);
}

StatusOr<PackedMatrix> PackedWeights::Add(const Scope& s, const std::string& name,
                                          const onnx::StoredTensor& stored, bool inputs_first,
                                          std::optional<Storage> quantized) {
  if (Has(name)) return matrices_.at(name);
  RUNNEL_ASSIGN_OR_RETURN(const Source source, SourceOf(stored, inputs_first));
  PackedLayout layout = source.matrix.sizes;
  layout.storage = quantized.value_or(layout.storage);
  RUNNEL_ASSIGN_OR_RETURN(Tensor bytes, Allocate(layout.bytes()));
  std::vector<float> activity;
  if (auto observed = activities_.extract(name)) activity = std::move(observed.mapped());
  const Status packed = kernels::Pack(source.matrix, layout.storage, activity, threads_,
                                      static_cast<uint8_t*>(MutableData(bytes)));
  if (!packed.ok()) return packed.WithContext("cannot quantize '" + name + "'");
  return matrices_.emplace(name, PackedMatrix{layout, s.AsOutput(bytes)}).first->second;
}

Output PackedWeights::Observe(const Scope& s, const std::string& name,
                              const onnx::StoredTensor& stored, bool inputs_first,
                              const Output& x) {
  const auto multiply = [&]() -> StatusOr<Output> {
    RUNNEL_ASSIGN_OR_RETURN(const Source source, SourceOf(stored, inputs_first));
    const PackedLayout& layout = source.matrix.sizes;
    RUNNEL_ASSIGN_OR_RETURN(Tensor bytes, AllocateTensor(DType::kUInt8, {layout.bytes()}));
    RUNNEL_RETURN_IF_ERROR(kernels::Pack(source.matrix, layout.storage, {}, threads_,
                                         static_cast<uint8_t*>(MutableData(bytes))));
    Output y = PackedMatrix{layout, s.AsOutput(bytes)}.Multiply(s, x);
    RUNNEL_RETURN_IF_ERROR(y.status());
    RUNNEL_ASSIGN_OR_RETURN(const Tensor given, x.tensor());
    const std::span<const float> values = *given.values<float>();
    std::vector<float>& activity = activities_[name];
    activity.resize(layout.inputs);
    for (int64_t row = 0; row < std::ssize(values); row += layout.inputs) {
      for (int64_t k = 0; k < layout.inputs; ++k) activity[k] += values[row + k] * values[row + k];
    }
    return y;
  };
  const StatusOr<Output> y = multiply();
  return y.ok() ? *y : s.Fail(y.status()).output(0);
}

}  // namespace runnel::text::internal
