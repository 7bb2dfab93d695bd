#include "runnel/kernels/support/combiner.h"

#include <algorithm>
#include <limits>

#include "runnel/core/framework/op_def.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/support/typed_kernel.h"

namespace runnel {
namespace {

double LargestFinite(DType dtype) {
  if (dtype == DType::kHalf) return 65504;
  if (dtype == DType::kBFloat16) return 0x1.FEp127;
  return dtype == DType::kFloat ? std::numeric_limits<float>::max()
                                : std::numeric_limits<double>::max();
}

}  // namespace

StatusOr<Combiner> Combiner::For(std::string_view loop, DType dtype) {
  Combiner combiner;
  combiner.dtype_ = dtype;
  if (loop == kReplace) return combiner;
  const simd::LoopEntry* entry =
      simd::FindLoop(loop == "AddV2" && dtype == DType::kBool ? "LogicalOr" : loop, dtype);
  if (entry == nullptr && (IsFloating(dtype) || IsInteger(dtype))) {
    const DType wide = IsFloating(dtype) ? DType::kFloat : DType::kInt64;
    entry = simd::FindLoop(loop, wide);
    combiner.widen_ = FindConverter(dtype, wide);
    combiner.narrow_ = FindConverter(wide, dtype);
  }
  if (entry == nullptr) return NoKernelFor(dtype);
  combiner.loop_ = entry->loop;
  return combiner;
}

void Combiner::operator()(void* into, const void* values, int64_t count, bool repeats) const {
  if (count == 0) return;
  if (loop_ == nullptr) return (repeats ? FillElements : CopyElements)(dtype_, values, into, count);
  if (widen_ == nullptr)
    return loop_(
        {.inputs = {into, values}, .repeats = {false, repeats}, .output = into, .count = count});
  constexpr int64_t kChunk = 256;
  alignas(int64_t) std::array<char, kChunk * sizeof(int64_t)> left;
  alignas(int64_t) std::array<char, kChunk * sizeof(int64_t)> right;
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t size = std::min(kChunk, count - done);
    char* const part = static_cast<char*>(into) + done * SizeOf(dtype_);
    widen_(part, left.data(), size);
    widen_(static_cast<const char*>(values) + (repeats ? 0 : done * SizeOf(dtype_)), right.data(),
           repeats ? 1 : size);
    loop_({.inputs = {left.data(), right.data()},
           .repeats = {false, repeats},
           .output = left.data(),
           .count = size});
    narrow_(left.data(), part, size);
  }
}

Tensor NeutralElement(std::string_view loop, DType dtype, const Attrs& attrs,
                      bool may_be_infinite) {
  const DType narrow = attrs.Find(kNarrowTypeAttr) ? attrs.Get<DType>(kNarrowTypeAttr) : dtype;
  double value = loop == "Mul" || loop == "LogicalAnd" ? 1 : 0;
  if (loop == "Maximum" || loop == "Minimum") {
    // An integer type clamps these to its own extremes.
    value = may_be_infinite ? std::numeric_limits<double>::infinity() : LargestFinite(narrow);
    if (loop == "Maximum") value = -value;
  }
  return *Tensor::Scalar(value).ConvertTo(narrow)->ConvertTo(dtype);
}

}  // namespace runnel
