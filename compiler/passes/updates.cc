// Has a fused loop whose result only goes into a variable work on the variable itself:
//
//   AssignVariableOp(m, _Elementwise{0.9 * a + b}(Read(m), g))
//
// becomes _Update{0.9 * m + b}(m, g). That is how an optimizer that is spelled in elementwise ops
// makes one pass over each variable.

#include <algorithm>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/analysis/write_log.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"
#include "runnel/kernels/simd/elementwise.h"

namespace runnel::passes {
namespace {

using fused::FusedLoop;

bool IsSameVariable(Endpoint a, Endpoint b) {
  return a == b || (a.info().resource() != nullptr && a.info().resource() == b.info().resource());
}

// The node that stands for `write`, or null. `writes` has those that come before it.
const Node* TryUpdate(const Node& write, const Uses& uses, const WriteLog& writes,
                      Rewriter& rewriter) {
  if (!write.Is(OpRole::kAssignment)) return nullptr;
  const std::string_view combine = LoopFor(write.op().algebra.scalar_op);
  const Endpoint handle = write.inputs[0];
  const ValueInfo& value = write.inputs[1].info();
  const Node& source = *BehindViews(write.inputs[1]).node;
  const auto* computed = uses.IsFree(source) && source.num_outputs() == 1
                             ? ParamsOf<fused::FusedLoopParams>(*source.def)
                             : nullptr;
  if (computed == nullptr || uses.OnlyUse({&source}).node != &write ||
      handle.info().handle.shape != value.shape ||
      simd::FindLoop(LoopFor(ScalarOp::kSubtract), value.dtype) == nullptr)
    return nullptr;
  const auto params = std::make_shared<fused::FusedLoopParams>(*computed);
  FusedLoop& fused_loop = params->fused_loop;
  const int result = fused_loop.instructions.back().result;
  RUNNEL_DCHECK(fused_loop.values[result].output == 0);
  if (fused_loop.SumsAcrossRows() || fused_loop.values[result].per_row) return nullptr;

  Values inputs = {handle};
  Nodes controls = write.control_inputs;
  bool reads_variable = false;
  for (int i = 0; i < std::ssize(fused_loop.values); ++i) {
    FusedLoop::Value& operand = fused_loop.values[i];
    if (operand.input < 0) continue;
    const Endpoint input = source.inputs[operand.input];
    const Node& read = *input.node;
    // A read is the variable itself if it is still current, and is gone through in order.
    operand.is_in_place = IsRead(read) && IsSameVariable(read.inputs[0], handle) &&
                          writes.LastWriteOf(handle) < read.id && fused_loop.IsDenseInput(i) &&
                          operand.dtype == value.dtype;
    if (operand.is_in_place) {
      operand.input = -1;
      controls.insert(controls.end(), read.control_inputs.begin(), read.control_inputs.end());
      reads_variable = true;
    } else {
      operand.input = static_cast<int>(inputs.size());
      inputs.push_back(input);
    }
  }
  // A plain assignment may be what initializes the variable.
  if (combine.empty() && !reads_variable) return nullptr;
  fused_loop.values[result].output = -1;
  fused_loop.values[result].is_in_place = combine.empty();
  if (!combine.empty()) {
    const int variable = fused_loop.Add({.dtype = value.dtype, .is_in_place = true});
    fused_loop.instructions.push_back({.action = FusedLoop::Action::kLoop,
                                       .loop = combine,
                                       .operands = {variable, result},
                                       .result = variable});
  }
  params->outputs.clear();
  params->parts.push_back(write.op().name);
  return Builder(*rewriter.graph(), write)
      .AddFused("_Update", rewriter.Map(inputs), params, rewriter.Map(controls));
}

}  // namespace

FunctionBody FuseUpdates(const FunctionBody& function, const PassContext& /*context*/) {
  const Uses uses(function);
  if (std::ranges::none_of(uses.nodes(),
                           [](const Node* node) { return node->effects.writes_resources; }))
    return function;
  Rewriter rewriter(function);
  WriteLog writes;
  for (const Node* node : uses.nodes()) {
    const Node* update = TryUpdate(*node, uses, writes, rewriter);
    if (update != nullptr) {
      rewriter.Replace(*node, {}, update);
    } else {
      rewriter.Keep(*node);
    }
    writes.Note(*node);
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
