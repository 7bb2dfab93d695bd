#include "runnel/core/graph/lower.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/registry.h"
#include "runnel/core/graph/inline.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/graph/widen.h"

namespace runnel {
namespace {

// A lowering may use ops that are lowered in their turn, which takes a round for each level. The
// limit is only a guard against lowerings that use each other.
constexpr int kMaxRounds = 16;

Registry<Lowering>& Lowerings() {
  static auto* const kLowerings = new Registry<Lowering>;
  return *kLowerings;
}

bool MayReplace(const Node* node) { return IsNarrow(*node) || HasLowering(node->op()); }

// One round. Each node is copied, its replacement is built on the copy's inputs, and the copy is
// then dead. Gives nothing if no node changed.
StatusOr<std::optional<FunctionBody>> LowerOnce(const FunctionBody& function) {
  if (std::ranges::none_of(function.graph->nodes(), MayReplace)) return std::nullopt;
  Rewriter rewriter(function);
  bool changed = false;
  for (const Node* node : rewriter.nodes()) {
    RUNNEL_ASSIGN_OR_RETURN(const Node* copy, rewriter.Copy(*node));
    if (!MayReplace(node)) continue;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Endpoint> outputs,
                            IsNarrow(*node)
                                ? Widen(*rewriter.graph(), *copy)
                                : (*Lowerings().Find(node->op().name))(rewriter.graph(), *copy));
    if (outputs.empty()) continue;
    if (outputs.size() != node->outputs.size()) {
      return node->def->Blame(Internal("its lowering gave ", outputs.size(), " outputs"));
    }
    rewriter.Replace(*node, outputs);
    changed = true;
  }
  if (!changed) return std::nullopt;
  RUNNEL_ASSIGN_OR_RETURN(FunctionBody lowered, RemoveDeadNodes(rewriter.Finish()));
  return lowered;
}

}  // namespace

void RegisterLowering(std::string_view op, Lowering lowering) {
  Lowerings().Add(op, std::move(lowering));
}

bool HasLowering(const OpDef& op) { return Lowerings().Find(op.name) != nullptr; }

bool MayLower(const Node& node) { return MayReplace(&node) || node.op().Has(OpTrait::kCall); }

StatusOr<FunctionBody> Lower(FunctionBody function) {
  RUNNEL_ASSIGN_OR_RETURN(function, Flatten(std::move(function)));
  return LowerNodes(std::move(function));
}

StatusOr<FunctionBody> Flatten(FunctionBody function) {
  RUNNEL_ASSIGN_OR_RETURN(function, ExposeIntermediates(std::move(function)));
  return InlineCalls(std::move(function));
}

StatusOr<FunctionBody> LowerNodes(FunctionBody function) {
  for (int round = 0; round < kMaxRounds; ++round) {
    RUNNEL_ASSIGN_OR_RETURN(std::optional<FunctionBody> lowered, LowerOnce(function));
    if (!lowered) return RemoveDeadNodes(function);
    function = std::move(*lowered);
  }
  return Internal("some lowerings go in a circle");
}

}  // namespace runnel
