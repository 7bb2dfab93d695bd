// Runs a program on the parts of a product as they are finished, and with a second product after
// it, stores no more of them than a block.

#include <algorithm>
#include <map>

#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {
namespace {

using fused::Program;

const Program* ProgramOf(const Node& node, const Uses& uses) {
  const auto* params = uses.IsFree(node) ? ParamsOf<fused::FusedLoopParams>(*node.def) : nullptr;
  return params != nullptr && !params->program.SumsAcrossRows() ? &params->program : nullptr;
}

// The product behind an input of the program, if the program goes through it in its own order.
const fused::ParamsWithEpilogue* AnchorAt(const Node& node, const Program& program, int input,
                                          const Uses& uses) {
  const Node& source = *node.inputs[input].node;
  const auto* product =
      uses.IsFree(source) ? ParamsOf<fused::ParamsWithEpilogue>(*source.def) : nullptr;
  if (product == nullptr || product->epilogue.program || product->columns() != program.columns ||
      source.outputs[0].shape.num_elements() != program.rows * program.columns)
    return nullptr;
  for (int i = 0; i < std::ssize(program.values); ++i) {
    if (program.values[i].input == input && !program.IsDenseInput(i)) return nullptr;
  }
  return product;
}

bool CanOverwriteAnchor(const Program& program) {
  const Program::Value& last = program.values[program.instructions.back().result];
  return last.dtype == DType::kFloat && !last.per_row;
}

// The node's program with one input as its anchor. Its other inputs are added to `inputs`. Its
// outputs come after the anchor, or if it works in place, its last is the anchor.
Program Anchored(const Node& node, int input, bool in_place, Values& inputs) {
  Program program = ParamsOf<fused::FusedLoopParams>(*node.def)->program;
  const int first = static_cast<int>(inputs.size());
  inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
  inputs.erase(inputs.begin() + first + input);
  for (Program::Value& value : program.values) {
    value.is_anchored =
        value.input == input || (in_place && value.output == node.num_outputs() - 1);
    if (value.input >= 0)
      value.input = value.is_anchored ? -1 : first + value.input - (value.input > input ? 1 : 0);
    if (value.output >= 0) value.output = value.is_anchored ? -1 : value.output + 1;
  }
  return program;
}

bool TryEpilogue(const Node& node, const Uses& uses, Rewriter& rewriter) {
  const Program* program = ProgramOf(node, uses);
  for (int input = 0; program != nullptr && input < std::ssize(node.inputs); ++input) {
    const fused::ParamsWithEpilogue* product = AnchorAt(node, *program, input, uses);
    // The product moves here, so this must be its first use.
    const Uses::List& users = uses.Of(node.inputs[input]);
    if (product == nullptr || !product->CanRun(*program) || users[0].node != &node) continue;
    const Node& source = *node.inputs[input].node;
    const bool in_place = users.size() == 1 && CanOverwriteAnchor(*program);
    const std::shared_ptr<fused::ParamsWithEpilogue> params = product->Clone();
    Values inputs = source.inputs;
    params->epilogue.program = Anchored(node, input, in_place, inputs);
    params->Append(*node.def->params);
    params->outputs.insert(params->outputs.end(), node.outputs.begin(),
                           node.outputs.end() - (in_place ? 1 : 0));
    if (in_place) params->outputs[0] = node.outputs.back();
    Values outputs = OutputsOf(*Builder(*rewriter.graph(), source)
                                    .AddFused(source.op().name, rewriter.Map(inputs), params));
    if (!in_place) rewriter.Replace({&source}, outputs[0]);
    std::ranges::rotate(outputs, outputs.begin() + 1);
    rewriter.Replace(node, outputs);
    return true;
  }
  return false;
}

// `mix` with the batch of `scores`, if its left operand is their result as it stands.
std::optional<fused::Contraction> AlignedWith(const fused::Contraction& scores,
                                              fused::Contraction mix) {
  using Axis = fused::Contraction::BatchAxis;
  std::ranges::sort(mix.batch, {}, &Axis::a_stride);
  const bool same_batch =
      std::ranges::equal(scores.batch, mix.batch, [](const Axis& first, const Axis& second) {
        return first.size == second.size && first.c_stride == second.a_stride;
      });
  const bool same_matrix = scores.m == mix.m && scores.n == mix.k &&
                           scores.c_row_stride == scores.n && mix.a.offset == 0 &&
                           mix.a.column_stride == 1 && (mix.m == 1 || mix.a.row_stride == mix.k);
  return same_batch && same_matrix && scores.packed_for == nullptr && mix.packed_for == nullptr
             ? std::optional(mix)
             : std::nullopt;
}

bool TryAttention(const Node& node, const Uses& uses, Rewriter& rewriter) {
  const auto* second = uses.IsFree(node) ? ParamsOf<fused::MatMulParams>(*node.def) : nullptr;
  if (second == nullptr || !second->epilogue.is_empty()) return false;
  const Node& middle = *node.inputs[0].node;
  const Program* program = ProgramOf(middle, uses);
  if (program == nullptr || !program->NeedsWholeRows() || !CanOverwriteAnchor(*program) ||
      middle.num_outputs() != 1 || uses.Of({&middle}).size() != 1)
    return false;
  for (int input = 0; input < std::ssize(middle.inputs); ++input) {
    const auto* first =
        dynamic_cast<const fused::MatMulParams*>(AnchorAt(middle, *program, input, uses));
    const auto mix = first != nullptr && uses.Of(middle.inputs[input]).size() == 1
                         ? AlignedWith(first->product, second->product)
                         : std::nullopt;
    if (!mix) continue;
    const Node& source = *middle.inputs[input].node;
    const auto params = std::make_shared<fused::AttentionParams>();
    Values inputs = source.inputs;
    params->scores = first->product;
    params->epilogue = first->epilogue;
    params->epilogue.program = Anchored(middle, input, /*in_place=*/true, inputs);
    params->mix = *mix;
    params->outputs = node.outputs.ToVector();
    for (const Node* part : {&source, &middle, &node}) params->Append(*part->def->params);
    inputs.push_back(node.inputs[1]);
    rewriter.Replace(node, OutputsOf(*Builder(*rewriter.graph(), node)
                                          .AddFused("_Attention", rewriter.Map(inputs), params)));
    return true;
  }
  return false;
}

FunctionBody Apply(const FunctionBody& function,
                   bool (*rule)(const Node&, const Uses&, Rewriter&)) {
  const Uses uses(function);
  if (std::ranges::none_of(uses.nodes(), [](const Node* node) {
        return ParamsOf<fused::ParamsWithEpilogue>(*node->def) != nullptr;
      }))
    return function;
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    if (!rule(*node, uses, rewriter)) rewriter.Keep(*node);
  }
  return rewriter.Finish();
}

}  // namespace

FunctionBody FuseAttention(const FunctionBody& function, const PassContext& /*context*/) {
  return Apply(function, TryAttention);
}

FunctionBody FuseEpilogues(const FunctionBody& function, const PassContext& /*context*/) {
  return Apply(function, TryEpilogue);
}

}  // namespace runnel::passes
