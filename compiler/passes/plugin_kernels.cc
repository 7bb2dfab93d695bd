// Shows each node to the kernels that users' plugins have for its op. One that is accepted is
// marked, and later passes leave it as it is. One that is declined fuses as any other does.
//
// A plugin that has a provider gets its matmuls and convolutions from the pass "claims" instead.

#include <algorithm>

#include "runnel/compiler/analysis/offers.h"
#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

bool IsAccepted(const Node& node, const KernelHost& host) {
  const auto is_static = [](const ValueInfo& value) { return value.shape.is_fully_defined(); };
  if (node.is_constant() || node.is_argument() || node.effects.any() || node.awaits_values ||
      !std::ranges::all_of(node.inputs, is_static, &Endpoint::info))
    return false;
  const std::string_view plugin = UserPluginFor(*node.def, node.InputInfos(), node.outputs, host);
  if (plugin.empty()) return false;
  const bool will_be_offered =
      (LabelsOf(node) || ConvolvesImages(node)) && node.outputs[0].dtype == DType::kFloat;
  return !will_be_offered || std::ranges::count(ProvidersFor(host), plugin, &Provider::name) == 0;
}

}  // namespace

FunctionBody OfferToKernels(const FunctionBody& function, const PassContext& context) {
  if (!HasUserKernels()) return function;
  Rewriter rewriter(function);
  for (const Node* node : LiveNodes(function)) {
    if (IsAccepted(*node, context.host)) {
      const Node* marked = Builder(*rewriter.graph(), *node)
                               .AddLike(rewriter.Map(node->inputs), {{kPluginKernelAttr, true}},
                                        rewriter.Map(node->control_inputs));
      rewriter.Replace(*node, OutputsOf(*marked), marked);
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
