#include "runnel/kernels/fused/epilogue_runner.h"

#include "runnel/core/base/dcheck.h"

namespace runnel::fused {

EpilogueRunner::EpilogueRunner(const Epilogue& epilogue, int first_input)
    : epilogue_(epilogue), first_input_(first_input) {
  using simd::PostOps;
  RUNNEL_DCHECK(!epilogue.operands[PostOps::kSecondShift] || epilogue.operands[PostOps::kShift]);
  RUNNEL_DCHECK(!epilogue.operands[PostOps::kLastBias] || epilogue.operands[PostOps::kResidual]);
  if (epilogue.fused_loop) fused_loop_.emplace(*epilogue.fused_loop);
}

simd::PostOps EpilogueRunner::Begin(const KernelContext& ctx, void* workspace) const {
  if (fused_loop_) fused_loop_->Begin(ctx, workspace, first_input_);
  using simd::PostOps;
  const auto floats = [&](PostOps::Step step, int64_t offset = 0) -> const float* {
    const std::optional<int>& input = epilogue_.operands[step];
    if (!input) return nullptr;
    return static_cast<const float*>(ctx.input(first_input_ + *input).data()) + offset;
  };
  return {{floats(PostOps::kShift), floats(PostOps::kSecondShift), floats(PostOps::kScale),
           floats(PostOps::kBias), floats(PostOps::kResidual, epilogue_.residual_offset),
           floats(PostOps::kLastBias)},
          epilogue_.low,
          epilogue_.high};
}

void EpilogueRunner::Multiply(const simd::GemmTiles& tiles, simd::FloatMatMul matmul,
                              const simd::PostOps& whole, int64_t offset, int64_t columns,
                              void* workspace) const {
  // A small matmul is one part, and a division would show in its time.
  const int64_t row = offset == 0 ? 0 : offset / columns;
  const int64_t column = offset - row * columns;
  const auto run_fused_loop = [&](IndexRange rows, IndexRange part) {
    Run({{row + rows.begin, row + rows.end},
         {column + part.begin, column + part.end},
         matmul.c + rows.begin * matmul.c_row_stride + part.begin,
         matmul.c_row_stride},
        workspace);
  };
  matmul.post_ops = offset == 0 ? whole : whole.From(offset, column);
  if (fused_loop_) matmul.after.emplace(run_fused_loop);
  simd::Gemm(tiles, matmul, static_cast<char*>(workspace) + workspace_bytes());
}

}  // namespace runnel::fused
