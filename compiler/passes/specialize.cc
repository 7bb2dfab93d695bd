// Puts in the arguments' shapes. Shapes become constants, so arithmetic on them folds, so more
// shapes become known: one sweep in order does all three. With x of the shape [8, 3],
//
//   Reshape(g, Shape(x))   becomes   Reshape(g, [8, 3])
//
// That is what makes a gradient graph static. Variable handles fold too.

#include "runnel/compiler/passes/specialize.h"

#include <deque>

#include "runnel/compiler/analysis/folding.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

// Most constants only serve to fold others, so one becomes a node only when another node needs it.
class Specializer {
 public:
  Specializer(const FunctionBody& function, const PassContext& context)
      : function_(function),
        host_(context.host),
        rewriter_(function, context.arguments),
        pending_(function.graph->nodes().size()) {}

  FunctionBody Run() {
    for (const Node* node : LiveNodes(function_)) {
      if (!TryFold(*node)) Copy(*node);
    }
    for (const Endpoint result : function_.results) Emit(*result.node);
    for (const Node* target : function_.targets) Emit(*target);
    return rewriter_.Finish();
  }

 private:
  // Whether it has one output, which is now pending.
  bool TryFold(const Node& node) {
    if (node.effects.any() || !node.control_inputs.empty() || node.num_outputs() != 1 ||
        node.def->params != nullptr)
      return false;
    if (node.is_constant()) {
      pending_[node.id] = node.outputs.begin();
      return true;
    }
    inputs_.clear();
    for (const Endpoint input : node.inputs) {
      const ValueInfo* pending = pending_[input.node->id];
      inputs_.push_back(pending != nullptr ? pending : &rewriter_.Map(input).info());
      if (!inputs_.back()->constant.has_value() && !node.op().Has(OpTrait::kInferred)) return false;
    }
    const Inference inference = *InferOutputs(*node.def, inputs_);
    const std::vector<Tensor> values = FoldValues(*node.def, inputs_, inference.outputs, host_);
    if (!values.empty()) pending_[node.id] = &folded_.emplace_back(ValueInfo::Of(values[0]));
    return !values.empty();
  }

  void Copy(const Node& node) {
    for (const Endpoint input : node.inputs) Emit(*input.node);
    for (const Node* control : node.control_inputs) Emit(*control);
    if (node.is_constant() || (node.inputs.empty() && node.def->params != nullptr)) {
      rewriter_.Keep(node);
      return;
    }
    const Values constants = Fold(*rewriter_.graph(), **rewriter_.Copy(node), host_);
    if (!constants.empty()) rewriter_.Replace(node, constants);
  }

  void Emit(const Node& node) {
    const ValueInfo* pending = std::exchange(pending_[node.id], nullptr);
    if (pending == nullptr) return;
    if (node.is_constant()) {
      rewriter_.Keep(node);
    } else {
      const Endpoint constant = rewriter_.graph()->AddConstant(node.name(), pending->constant);
      rewriter_.Replace(node, {&constant, 1});
    }
  }

  const FunctionBody& function_;
  const KernelHost& host_;
  Rewriter rewriter_;
  // By old id, the constant that stands for a node, until it is a node itself.
  std::vector<const ValueInfo*> pending_;
  std::deque<ValueInfo> folded_;
  std::vector<const ValueInfo*> inputs_;
};

}  // namespace

StatusOr<FunctionBody> PrepareForLoop(const FunctionPtr& function,
                                      std::span<const ValueInfo> variables,
                                      const PassContext& context) {
  return CatchExceptions([&]() -> StatusOr<FunctionBody> {
    return Specialize(*Lower(*function), {variables, context.options, context.host});
  });
}

FunctionBody Specialize(const FunctionBody& function, const PassContext& context) {
  return Specializer(function, context).Run();
}

}  // namespace runnel::passes
