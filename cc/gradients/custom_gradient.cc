// The results pass through an op that also takes the sources. Its gradient goes to the sources
// alone, so the reverse sweep brings nothing to the ops that computed the results.
//
// On a tape, the entry keeps the caller's function, and the sweep calls it. A graph outlives the
// caller and can be exported, so there the function is traced at once, into an attribute of a
// _WithGradient node, which ops/custom.cc replays.

#include "runnel/cc/gradients/custom_gradient.h"

#include <algorithm>

#include "runnel/cc/eager/eager.h"
#include "runnel/cc/eager/tape.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/find_op.h"
#include "runnel/cc/graph/inner_function.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

using internal::GraphAccess;
using internal::InnerFunction;
using internal::ScopeState;
using Outputs = std::vector<Output>;

StatusOr<Operation> Record(const Scope& scope, const Outputs& results, const Outputs& sources,
                           const Backward& backward) {
  std::vector<Tensor> values;
  for (const Output& result : results) {
    RUNNEL_ASSIGN_OR_RETURN(values.emplace_back(), result.tensor());
  }
  RUNNEL_ASSIGN_OR_RETURN(const OpDef* op, internal::FindOpOrLoadPlugins("_WithGradient"));
  Operation operation = internal::EagerResult(
      ScopeState::Of(scope), std::make_shared<NodeDef>("WithGradient", op, Attrs(), Location()),
      values);
  internal::Tape::Record({operation, sources, [=](const Scope& s, Outputs dy) {
                            RUNNEL_DCHECK(dy.size() == results.size());
                            for (size_t i = 0; i < dy.size(); ++i) {
                              if (dy[i].empty()) dy[i] = ops::ZerosLike(s, results[i]);
                            }
                            return backward(s, dy);
                          }});
  return operation;
}

// The node's inputs are the results, the sources, and what the function captured. The function has
// an argument for each, and those for the results take their gradients.
StatusOr<Operation> AddNode(const Scope& scope, const Outputs& results, const Outputs& sources,
                            const Backward& backward) {
  Outputs inputs = results;
  inputs.insert(inputs.end(), sources.begin(), sources.end());
  InnerFunction function(scope, "backward");
  Outputs dy;
  for (const Output& input : inputs)
    dy.push_back(function.AddArgument(GraphAccess::EndpointOf(input).info().WithoutValue()));
  dy.resize(results.size());
  const Outputs dx = function.Build([&](const Scope& inside) { return backward(inside, dy); });
  if (dx.size() != sources.size())
    return scope.Fail(InvalidArgument("the gradient gave ", dx.size(), " results for ",
                                      sources.size(), " sources"));
  std::vector<int64_t> positions;
  for (size_t i = 0; i < dx.size(); ++i) {
    if (dx[i].empty()) continue;
    RUNNEL_RETURN_IF_ERROR(function.Return({dx[i]}));
    positions.push_back(static_cast<int64_t>(results.size() + i));
  }
  const Outputs captured = InnerFunction::CapturesOf(std::array{&std::as_const(function)});
  RUNNEL_ASSIGN_OR_RETURN(const FunctionPtr finished, function.Finish(captured));
  if (std::ranges::any_of(finished->graph->nodes(), &Effects::must_run, &Node::effects)) {
    return scope.Fail(
        InvalidArgument("a gradient in a graph must not write a variable, assert or print"));
  }
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  return scope.AddOp("_WithGradient", {InputList(inputs)},
                     {{"results", int64_t{std::ssize(results)}},
                      {"gradients_for", positions},
                      {"backward", finished}});
}

}  // namespace

Outputs WithGradient(const Scope& scope, const Outputs& results, const InputList& sources,
                     const Backward& backward, Location location) {
  const Scope s = scope.At(location);
  const StatusOr<Operation> added = [&]() -> StatusOr<Operation> {
    if (!backward) return s.Fail(InvalidArgument("the gradient's function is missing"));
    for (const Output& result : results) RUNNEL_RETURN_IF_ERROR(result.status());
    Outputs values;
    for (const Input& source : std::span<const Input>(sources)) {
      if (source.literal())
        return s.Fail(InvalidArgument("a gradient is with respect to an Output or a Variable"));
      RUNNEL_RETURN_IF_ERROR(values.emplace_back(source.output()).status());
    }
    return s.is_eager() ? Record(s, results, values, backward)
                        : AddNode(s, results, values, backward);
  }();
  Outputs outputs = internal::OutputsOf(
      added.ok() ? *added : internal::FailWith(ScopeState::Of(s), added.status()), results.size());
  outputs.resize(results.size());
  return outputs;
}

}  // namespace runnel
