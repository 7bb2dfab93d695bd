// Has a program whose result only goes into a variable work on the variable itself. That is how an
// optimizer that is spelled in elementwise ops makes one pass over each variable.

#include <algorithm>

#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/analysis/write_log.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"
#include "runnel/kernels/simd/elementwise.h"

namespace runnel::passes {
namespace {

using fused::Program;

bool IsSameVariable(Endpoint a, Endpoint b) {
  return a == b || (a.info().resource() != nullptr && a.info().resource() == b.info().resource());
}

const Node* TryUpdate(const Node& write, const Uses& uses, const WriteLog& writes,
                      Rewriter& rewriter) {
  const std::string& op = write.op().name;
  const std::string_view combine = op == "AssignAddVariableOp"   ? "AddV2"
                                   : op == "AssignSubVariableOp" ? "Sub"
                                                                 : "";
  if (combine.empty() && op != "AssignVariableOp") return nullptr;
  const Endpoint handle = write.inputs[0];
  const ValueInfo& value = write.inputs[1].info();
  const Node& source = *BehindViews(write.inputs[1]).node;
  const auto* computed = uses.IsFree(source) && source.num_outputs() == 1
                             ? ParamsOf<fused::FusedLoopParams>(*source.def)
                             : nullptr;
  if (computed == nullptr || uses.OnlyUse({&source}).node != &write ||
      handle.info().handle.shape != value.shape || simd::FindLoop("Sub", value.dtype) == nullptr)
    return nullptr;
  const auto params = std::make_shared<fused::FusedLoopParams>(*computed);
  Program& program = params->program;
  const int result = program.instructions.back().result;
  if (program.SumsAcrossRows() || program.values[result].per_row) return nullptr;

  Values inputs = {handle};
  Nodes controls = write.control_inputs;
  bool reads_variable = false;
  for (int i = 0; i < std::ssize(program.values); ++i) {
    Program::Value& operand = program.values[i];
    if (operand.input < 0) continue;
    const Endpoint input = source.inputs[operand.input];
    const Node& read = *input.node;
    operand.is_anchored = IsRead(read) && IsSameVariable(read.inputs[0], handle) &&
                          writes.LastWriteOf(handle) < read.id && program.IsDenseInput(i) &&
                          operand.dtype == value.dtype;
    operand.input = operand.is_anchored ? -1 : static_cast<int>(inputs.size());
    operand.is_anchored ? void(controls.insert(controls.end(), read.control_inputs.begin(),
                                               read.control_inputs.end()))
                        : inputs.push_back(input);
    reads_variable |= operand.is_anchored;
  }
  // A plain assignment may be what initializes the variable.
  if (combine.empty() && !reads_variable) return nullptr;
  program.values[result].output = -1;
  program.values[result].is_anchored = combine.empty();
  if (!combine.empty()) {
    const int variable = program.Add({.dtype = value.dtype, .is_anchored = true});
    program.instructions.push_back({.action = Program::Action::kLoop,
                                    .loop = combine,
                                    .operands = {variable, result},
                                    .result = variable});
  }
  params->outputs.clear();
  params->parts.push_back(op);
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
    update != nullptr ? rewriter.Replace(*node, {}, update) : void(rewriter.Keep(*node));
    writes.Note(*node);
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
