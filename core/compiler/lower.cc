#include "runnel/core/compiler/lower.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/registry.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

// Lowerings may use lowered ops, but not in a circle.
constexpr int kMaxRounds = 16;

Registry<Lowering>& Lowerings() {
  static auto* const kLowerings = new Registry<Lowering>;
  return *kLowerings;
}

StatusOr<FunctionBody> LowerOnce(const FunctionBody& function) {
  Rewriter rewriter(function);
  for (const Node* node : rewriter.nodes()) {
    RUNNEL_ASSIGN_OR_RETURN(const Node* copy, rewriter.Copy(*node));
    const Lowering* lowering = Lowerings().Find(node->op().name);
    if (lowering == nullptr) continue;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Endpoint> outputs,
                            (*lowering)(rewriter.graph(), *copy));
    if (outputs.size() != node->outputs.size()) {
      return node->def->Blame(Internal("its lowering gave ", outputs.size(), " outputs"));
    }
    rewriter.Replace(*node, outputs);
  }
  return RemoveDeadNodes(rewriter.Finish());
}

}  // namespace

void RegisterLowering(std::string_view op, Lowering lowering) {
  Lowerings().Add(op, std::move(lowering));
}

bool HasLowering(const OpDef& op) { return Lowerings().Find(op.name) != nullptr; }

StatusOr<FunctionBody> Lower(FunctionBody function) {
  for (int round = 0; round < kMaxRounds; ++round) {
    if (std::ranges::none_of(function.graph->nodes(), HasLowering, &Node::op)) return function;
    RUNNEL_ASSIGN_OR_RETURN(function, LowerOnce(function));
  }
  return Internal("some lowerings go in a circle");
}

}  // namespace runnel
