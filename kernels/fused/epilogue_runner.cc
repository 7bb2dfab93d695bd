#include "runnel/kernels/fused/epilogue_runner.h"

namespace runnel::fused {

EpilogueRunner::EpilogueRunner(const Epilogue& epilogue, int first_input)
    : epilogue_(epilogue), first_input_(first_input) {
  if (epilogue.program) program_.emplace(*epilogue.program);
}

simd::Finish EpilogueRunner::Begin(const KernelContext& ctx, void* workspace) const {
  if (program_) program_->Begin(ctx, workspace, first_input_);
  using simd::Finish;
  const auto floats = [&](Finish::Step step, int64_t offset = 0) -> const float* {
    const std::optional<int>& input = epilogue_.operands[step];
    if (!input) return nullptr;
    return static_cast<const float*>(ctx.input(first_input_ + *input).data()) + offset;
  };
  return {{floats(Finish::kShift), floats(Finish::kSecondShift), floats(Finish::kScale),
           floats(Finish::kBias), floats(Finish::kResidual, epilogue_.residual_offset),
           floats(Finish::kLastBias)},
          epilogue_.low,
          epilogue_.high};
}

void EpilogueRunner::Multiply(const simd::GemmTiles& tiles, simd::FloatProduct product,
                              const simd::Finish& whole, int64_t offset, int64_t columns,
                              void* workspace) const {
  // A small product is one part, and a division would show in its time.
  const int64_t row = offset == 0 ? 0 : offset / columns;
  const int64_t column = offset - row * columns;
  const auto run_program = [&](IndexRange rows, IndexRange part) {
    Run({{row + rows.begin, row + rows.end},
         {column + part.begin, column + part.end},
         product.c + rows.begin * product.c_row_stride + part.begin,
         product.c_row_stride},
        workspace);
  };
  product.finish = offset == 0 ? whole : whole.From(offset, column);
  if (program_) product.after.emplace(run_program);
  simd::Gemm(tiles, product, static_cast<char*>(workspace) + workspace_bytes());
}

}  // namespace runnel::fused
