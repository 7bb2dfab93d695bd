#include "runnel/kernels/fused/block_finisher.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::fused {
namespace {

using simd::BlockStep;
using simd::BlockSteps;

const void* DataOf(const KernelContext& ctx, const RunnelOperand& operand) {
  const Tensor& input = ctx.input(operand.input);
  return static_cast<const char*>(input.data()) + operand.offset * SizeOf(input.dtype());
}

float NumberOr(const KernelContext& ctx, const RunnelOperand& operand, float otherwise) {
  if (operand.input < 0) return otherwise;
  const void* const data = DataOf(ctx, operand);
  if (operand.dtype == RUNNEL_UINT8) return *static_cast<const uint8_t*>(data);
  if (operand.dtype == RUNNEL_INT8) return *static_cast<const int8_t*>(data);
  return *static_cast<const float*>(data);
}

bool AddsIntegers(const RunnelPostOp& post_op) {
  return post_op.kind == RUNNEL_POST_OP_ADD && post_op.operand.dtype == RUNNEL_INT32;
}

int64_t OffsetOf(const RunnelMatMul& matmul, int64_t index) {
  int64_t offset = 0;
  for (const RunnelBatchAxis& axis : std::span(matmul.batch_axes, matmul.num_batch_axes)) {
    offset += index % axis.size * axis.c_stride;
    index /= axis.size;
  }
  return offset;
}

}  // namespace

BlockFinisher::BlockFinisher(const ClaimedParams& params, int workers)
    : offer_(*params.offer), claimed_post_ops_(params.claimed_post_ops), workers_(workers) {
  if (const RunnelMatMul* matmul = offer_.matmul) {
    for (const RunnelBatchAxis& axis : offer_.batch_axes[0]) matmuls_ *= axis.size;
    size_ = {matmul->m, matmul->n};
    row_stride_ = matmul->c_row_stride;
  } else {
    size_ = ResultSizeOf(offer_.kind, *offer_.convolution);
    row_stride_ = size_.columns;
  }
  if (offer_.fused_loop != nullptr) {
    RUNNEL_DCHECK(offer_.fused_loop->columns == size_.columns && row_stride_ == size_.columns);
    workspace_bytes_ = fused_loop_.emplace(*offer_.fused_loop).workspace_bytes();
  }
}

BlockFinisher::Run::Run(const BlockFinisher& finisher, const KernelContext& ctx, char* scratch)
    : finisher_(finisher), scratch_(scratch) {
  const Offer& offer = finisher.offer_;
  if (offer.kind != RUNNEL_OFFER_ATTENTION) result_ = static_cast<char*>(ctx.output_data(0));
  const std::span<const RunnelPostOp> all = offer.all_post_ops;
  const std::span<const RunnelPostOp> offered = all.first(offer.num_post_ops);
  if (offer.a().dtype != RUNNEL_FLOAT &&
      std::ranges::all_of(offered.first(finisher.claimed_post_ops_), AddsIntegers))
    before_.from = BlockSteps::kInt32;
  for (const RunnelPostOp& post_op : offered.subspan(finisher.claimed_post_ops_))
    AddSteps(ctx, post_op);
  before_.steps = std::span(steps_).first(num_steps_);
  for (const RunnelPostOp& post_op : all.subspan(offered.size())) AddSteps(ctx, post_op);
  after_.steps = std::span(steps_).first(num_steps_).subspan(before_.steps.size());
  if (offer.result_dtype == RUNNEL_INT32) {
    before_.to = BlockSteps::kInt32;
  } else if (offer.result_dtype != RUNNEL_FLOAT && !offer.has_epilogue) {
    before_.to = BlockSteps::kByte;
  }
  for (int worker = 0; finisher.fused_loop_ && worker < finisher.workers_; ++worker)
    finisher.fused_loop_->Begin(ctx, scratch + worker * finisher.workspace_bytes_);
}

void BlockFinisher::Run::AddSteps(const KernelContext& ctx, const RunnelPostOp& post_op) {
  const RunnelOperand& operand = post_op.operand;
  if (AddsIntegers(post_op)) {
    before_.integer_bias = static_cast<const int32_t*>(DataOf(ctx, operand));
    return;
  }
  BlockStep& step = steps_.at(num_steps_++);
  step = {.scale = NumberOr(ctx, post_op.scale, 1),
          .zero_point = NumberOr(ctx, post_op.zero_point, 0),
          .low = post_op.low,
          .high = post_op.high};
  if (post_op.kind == RUNNEL_POST_OP_ADD || post_op.kind == RUNNEL_POST_OP_MULTIPLY) {
    step.kind = post_op.kind == RUNNEL_POST_OP_ADD ? BlockStep::kAdd : BlockStep::kMultiply;
    step.operand = operand.column_stride == 0 ? nullptr : DataOf(ctx, operand);
    step.scale = NumberOr(ctx, operand, 0);
  } else if (post_op.kind == RUNNEL_POST_OP_ADD_RESIDUAL) {
    step.kind = operand.dtype == RUNNEL_FLOAT  ? BlockStep::kAddFloats
                : operand.dtype == RUNNEL_INT8 ? BlockStep::kAddSignedBytes
                                               : BlockStep::kAddUnsignedBytes;
    step.operand = DataOf(ctx, operand);
  } else if (post_op.kind != RUNNEL_POST_OP_CLAMP) {
    if (post_op.kind == RUNNEL_POST_OP_ROUND_TRIP) {
      steps_.at(num_steps_++) = {
          .kind = BlockStep::kDequantize, .scale = step.scale, .zero_point = step.zero_point};
    }
    step.kind = BlockStep::kQuantize;
    step.scale = 1 / step.scale;
  }
}

bool BlockFinisher::Run::IsValid(int worker, const RunnelBlock& block) const {
  const auto is_within = [](int64_t first, int64_t count, int64_t size) {
    return first >= 0 && count >= 0 && count <= size - first;
  };
  const ResultSize& size = finisher_.size_;
  return block.struct_size >= sizeof(RunnelBlock) && block.values != nullptr &&
         is_within(worker, 1, finisher_.workers_) &&
         is_within(block.matmul, 1, finisher_.matmuls_) &&
         is_within(block.first_row, block.rows, size.rows) &&
         is_within(block.first_column, block.columns, size.columns) &&
         (block.columns == size.columns || !finisher_.offer_.needs_whole_rows);
}

void BlockFinisher::Run::Finish(int worker, const RunnelBlock& block) {
  if (!IsValid(worker, block)) {
    has_invalid_block_ = true;
    return;
  }
  finished_elements_.fetch_add(block.rows * block.columns, std::memory_order_relaxed);
  // Then the provider has quantized the block itself.
  if (before_.to == BlockSteps::kByte && before_.steps.empty()) return;
  const Offer& offer = finisher_.offer_;
  const int64_t stride = finisher_.row_stride_;
  const int64_t offset = (offer.matmul != nullptr ? OffsetOf(*offer.matmul, block.matmul) : 0) +
                         block.first_row * stride + block.first_column;
  simd::StoredBlock stored = {.source = block.values,
                              .source_stride = block.row_stride,
                              .target = block.values,
                              .target_stride = block.row_stride,
                              .rows = block.rows,
                              .columns = block.columns,
                              .offset = offset,
                              .first_column = block.first_column,
                              .result_stride = stride};
  const auto aim_at_result = [&] {
    stored.target = result_ + offset * SizeOf(static_cast<DType>(offer.result_dtype));
    stored.target_stride = stride;
  };
  if (result_ != nullptr && after_.steps.empty()) aim_at_result();
  if (stored.target != stored.source || !before_.steps.empty() || before_.from != before_.to ||
      before_.integer_bias != nullptr)
    simd::ApplySteps(before_, stored);
  if (!finisher_.fused_loop_) return;
  const int64_t row = offset / stride;
  finisher_.fused_loop_->Run({{row, row + block.rows},
                              {block.first_column, block.first_column + block.columns},
                              stored.target,
                              stored.target_stride},
                             scratch_ + worker * finisher_.workspace_bytes_);
  if (after_.steps.empty()) return;
  aim_at_result();
  simd::ApplySteps(after_, stored);
}

Status BlockFinisher::Run::Check() const {
  if (has_invalid_block_) return Internal("the provider gave an invalid block to finish");
  const Offer& offer = finisher_.offer_;
  const int64_t elements = finisher_.matmuls_ * finisher_.size_.rows * finisher_.size_.columns;
  if (finished_elements_ == elements ||
      (finisher_.claimed_post_ops_ == offer.num_post_ops && !offer.has_epilogue))
    return OkStatus();
  return Internal("the provider gave ", finished_elements_.load(), " elements to finish, not ",
                  elements);
}

}  // namespace runnel::fused
