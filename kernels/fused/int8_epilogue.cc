#include "runnel/kernels/fused/int8_epilogue.h"

#include <algorithm>

#include "runnel/kernels/simd/int8_bands.h"

namespace runnel::fused {
namespace {

using simd::PostOps;

uint8_t FlipToUnsigned(DType dtype) { return dtype == DType::kInt8 ? simd::kTopBit : 0; }

template <typename T>
const T* DataOf(const KernelContext& ctx, int input) {
  return static_cast<const T*>(ctx.input(input).data());
}

uint8_t ZeroPointOf(const KernelContext& ctx, std::optional<int> input, uint8_t flip) {
  return (input ? *DataOf<uint8_t>(ctx, *input) : 0) ^ flip;
}

std::optional<simd::ByteScale> ScaleOf(const KernelContext& ctx,
                                       const std::optional<Quantization>& quantization) {
  if (!quantization) return std::nullopt;
  const uint8_t flip = FlipToUnsigned(quantization->dtype);
  return {{*DataOf<float>(ctx, quantization->scale),
           ZeroPointOf(ctx, quantization->zero_point, flip), flip}};
}

// Calls `use` with each column's index in the band and its value, from an input that has one value
// for all of them or one for each.
template <typename T, typename Use>
void ForEachColumn(const Tensor& input, IndexRange columns, const Use& use) {
  const T* const values = static_cast<const T*>(input.data());
  if (input.num_elements() == 1) {
    const T value = *values;
    for (int64_t j = 0; j < columns.size(); ++j) use(j, value);
  } else {
    for (int64_t j = 0; j < columns.size(); ++j) use(j, values[columns.begin + j]);
  }
}

}  // namespace

Int8Epilogue::Int8Epilogue(const PrepareContext& ctx, const Int8Params& params)
    : params_(params),
      b_dtype_(params.packed_for != nullptr ? params.b_dtype : ctx.input_dtype(1)),
      a_flip_(FlipToUnsigned(ctx.input_dtype(0))),
      stores_integers_(ctx.output_dtype(0) == DType::kInt32),
      columns_(params.columns()) {
  if (params.epilogue.fused_loop) fused_loop_.emplace(*params.epilogue.fused_loop);
}

Int8Epilogue::Task::Task(const Int8Epilogue& epilogue, const KernelContext& ctx, void* workspace)
    : epilogue_(epilogue),
      ctx_(ctx),
      sums_(static_cast<int32_t*>(workspace)),
      workspace_(static_cast<char*>(workspace) + kSumsBytes),
      result_(static_cast<char*>(ctx.output_data(0))),
      a_zero_point_(ZeroPointOf(ctx, epilogue.params_.a_zero_point, epilogue.a_flip_)),
      result_scale_(ScaleOf(ctx, epilogue.params_.result)) {
  const Int8Params& params = epilogue.params_;
  if (epilogue.fused_loop_) epilogue.fused_loop_->Begin(ctx, workspace_);
  for (int step = 0; step < PostOps::kSteps; ++step) {
    const std::optional<int> input = params.epilogue.operands[step];
    if (input && step == PostOps::kResidual) {
      residual_ =
          DataOf<char>(ctx, *input) + params.epilogue.residual_offset * epilogue.residual_bytes();
    } else if (input) {
      whole_.operands[step] = DataOf<float>(ctx, *input);
    }
  }
  whole_.low = params.epilogue.low;
  whole_.high = params.epilogue.high;
  post_ops_.offsets = offsets_.data();
  post_ops_.scales = scales_.data();
  post_ops_.round_trip = ScaleOf(ctx, params.round_trip);
  post_ops_.residual_scale = ScaleOf(ctx, params.residual);
  if (!epilogue.fused_loop_) post_ops_.result_scale = result_scale_;
}

bool Int8Epilogue::Task::SetColumns(IndexRange columns) {
  const Int8Params& params = epilogue_.params_;
  columns_ = columns;
  post_ops_.floats = whole_.From(0, columns.begin);
  scales_.fill(1);
  for (const std::optional<int>& input : params.scales) {
    if (input)
      ForEachColumn<float>(ctx_.input(*input), columns,
                           [&](int64_t j, float scale) { scales_[j] *= scale; });
  }
  // A byte that is made unsigned, less 128, is the int8 that packing makes of it.
  const uint8_t flip = FlipToUnsigned(epilogue_.b_dtype_);
  b_zero_points_.fill(flip - 128);
  if (params.b_zero_point)
    ForEachColumn<uint8_t>(ctx_.input(*params.b_zero_point), columns, [&](int64_t j, uint8_t zero) {
      b_zero_points_[j] = (zero ^ flip) - 128;
    });
  int32_t any = 0;
  for (int64_t j = 0; j < columns.size(); ++j) any |= b_zero_points_[j];
  return any != 0;
}

void Int8Epilogue::Task::SetColumnSums(const int32_t* sums) {
  // Unsigned numbers wrap.
  const uint32_t factor = -uint32_t{a_zero_point_};
  const int64_t count = columns_.size();
  std::copy_n(sums, count, offsets_.begin());
  for (int32_t& offset : offsets_) offset = static_cast<int32_t>(offset * factor);
  if (const std::optional<int> bias = epilogue_.params_.bias)
    ForEachColumn<uint32_t>(ctx_.input(*bias), columns_, [&](int64_t j, uint32_t term) {
      offsets_[j] = static_cast<int32_t>(offsets_[j] + term);
    });
}

void Int8Epilogue::Task::PlanFetches(int64_t offset, int64_t row_stride,
                                     simd::Int8Block& block) const {
  const auto rows_of = [&](const char* data, int64_t bytes) {
    return simd::Int8Block::Rows{data + offset * bytes, row_stride * bytes,
                                 columns_.size() * bytes};
  };
  block.result = rows_of(result_, epilogue_.result_bytes());
  if (residual_ != nullptr && residual_ != result_)
    block.residual = rows_of(residual_, epilogue_.residual_bytes());
}

void Int8Epilogue::Task::Store(int64_t rows, int64_t offset, int64_t row_stride) {
  const simd::Int8Rows& loops = epilogue_.loops_;
  const simd::Int8Result result = {rows, columns_.size(),
                                   result_ + offset * epilogue_.result_bytes(), row_stride};
  if (epilogue_.stores_integers_) return loops.store_integers(sums_, offsets_.data(), result);
  if (residual_ != nullptr) post_ops_.residual = residual_ + offset * epilogue_.residual_bytes();
  post_ops_.residual_row_stride = row_stride;
  if (!epilogue_.fused_loop_) return loops.store_with_post_ops(sums_, post_ops_, result);
  const simd::Int8Result floats =
      result_scale_ ? simd::Int8Result{rows, columns_.size(), sums_, simd::kBandColumns} : result;
  loops.store_with_post_ops(sums_, post_ops_, floats);
  const int64_t row = offset / epilogue_.columns_;
  epilogue_.fused_loop_->Run({{row, row + rows}, columns_, floats.data, floats.row_stride},
                             workspace_);
  if (result_scale_)
    loops.store_quantized(static_cast<const float*>(floats.data), *result_scale_, result);
}

}  // namespace runnel::fused
