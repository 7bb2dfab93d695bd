#include "runnel/kernels/fused/epilogue_runner.h"

namespace runnel::fused {

EpilogueRunner::EpilogueRunner(const Epilogue& epilogue, int first_input)
    : epilogue_(epilogue), first_input_(first_input) {
  if (epilogue.program) program_.emplace(*epilogue.program);
}

simd::Finish EpilogueRunner::Begin(const KernelContext& ctx, void* workspace) const {
  if (program_) program_->Begin(ctx, workspace, first_input_);
  simd::Finish finish = {.low = epilogue_.low, .high = epilogue_.high};
  for (int step = 0; step < simd::Finish::kSteps; ++step) {
    if (const std::optional<int> input = epilogue_.operands[step])
      finish.operands[step] = static_cast<const float*>(ctx.input(first_input_ + *input).data());
  }
  return finish.From(epilogue_.residual_offset, 0);
}

void EpilogueRunner::Multiply(const simd::GemmTiles& tiles, simd::FloatProduct product,
                              const simd::Finish& whole, int64_t offset, int64_t columns,
                              void* workspace) const {
  const int64_t row = offset / columns;
  const int64_t column = offset % columns;
  const auto run_program = [&](IndexRange rows, IndexRange part) {
    Run({{row + rows.begin, row + rows.end},
         {column + part.begin, column + part.end},
         product.c + rows.begin * product.c_row_stride + part.begin,
         product.c_row_stride},
        workspace);
  };
  product.finish = whole.From(offset, column);
  if (program_) product.after.emplace(run_program);
  simd::Gemm(tiles, product, static_cast<char*>(workspace) + workspace_bytes());
}

}  // namespace runnel::fused
