#include "runnel/compiler/analysis/epilogue_loops.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"

namespace runnel::passes {

using fused::FusedLoop;

bool HasFusedMatMuls(const Uses& uses) {
  return std::ranges::any_of(uses.nodes(), [](const Node* node) {
    return ParamsOf<fused::ParamsWithEpilogue>(*node->def) != nullptr;
  });
}

const FusedLoop* RowwiseLoopOf(const Node& node, const Uses& uses) {
  const auto* params = uses.IsFree(node) ? ParamsOf<fused::FusedLoopParams>(*node.def) : nullptr;
  return params != nullptr && !params->fused_loop.SumsAcrossRows() ? &params->fused_loop : nullptr;
}

const fused::ParamsWithEpilogue* MatMulAt(const Node& node, const FusedLoop& fused_loop, int input,
                                          const Uses& uses) {
  const Node& source = *node.inputs[input].node;
  const auto* matmul =
      uses.IsFree(source) ? ParamsOf<fused::ParamsWithEpilogue>(*source.def) : nullptr;
  if (matmul == nullptr || matmul->epilogue.fused_loop || matmul->columns() != fused_loop.columns ||
      source.outputs[0].shape.num_elements() != fused_loop.rows * fused_loop.columns)
    return nullptr;
  for (int i = 0; i < std::ssize(fused_loop.values); ++i) {
    if (fused_loop.values[i].input == input && !fused_loop.IsDenseInput(i)) return nullptr;
  }
  return matmul;
}

bool CanOverwriteMatMul(const FusedLoop& fused_loop) {
  const FusedLoop::Value& last = fused_loop.values[fused_loop.instructions.back().result];
  return last.dtype == DType::kFloat && !last.per_row;
}

FusedLoop AsEpilogue(const Node& node, int input, bool overwrites, Values& inputs) {
  FusedLoop fused_loop = ParamsOf<fused::FusedLoopParams>(*node.def)->fused_loop;
  const int last_output = node.num_outputs() - 1;
  // The last instruction writes it, so nothing reads the matmul once that is overwritten.
  RUNNEL_DCHECK(fused_loop.values[fused_loop.instructions.back().result].output == last_output);
  const int first = static_cast<int>(inputs.size());
  inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
  inputs.erase(inputs.begin() + first + input);
  for (FusedLoop::Value& value : fused_loop.values) {
    value.is_in_place = value.input == input || (overwrites && value.output == last_output);
    if (value.is_in_place) {
      value.input = -1;
      value.output = -1;
      continue;
    }
    if (value.input >= 0) value.input += value.input > input ? first - 1 : first;
    if (value.output >= 0) ++value.output;
  }
  return fused_loop;
}

}  // namespace runnel::passes
