// If.

#include "runnel/cc/graph/inner_function.h"
#include "runnel/cc/onnx/ops/containers.h"
#include "runnel/cc/ops/control_flow_ops.h"

namespace runnel::onnx {
namespace {

using internal::InnerFunction;
using Values = std::vector<Value>;

// A branch that does not fit the shapes may never be taken, so that error is left to the run.
StatusOr<Values> TryImport(const Subgraph& graph, const InnerFunction& function) {
  StatusOr<Values> results =
      CatchExceptions([&]() -> StatusOr<Values> { return graph.Import(function.scope(), {}); });
  if (!results.ok() && results.status().code() != StatusCode::kInvalidArgument)
    throw StatusError(results.status());
  return results;
}

// Fails the run. Its results have the types of the other branch's.
Values Failing(const Scope& in, const Status& error, const Values& others) {
  const Scope after = in.WithControlDependencies(
      {ops::Assert(in, false, {absl::StrCat("this branch cannot run: ", error.message())})});
  Values results;
  for (const Value& other : others) {
    const KnownType type = KnownType::Of(other);
    results.push_back(type.Label(ops::FakeParam(after, type.dtype(), type.shape())));
  }
  return results;
}

Outputs If(const Scope& s, const OnnxNode& node) {
  Require(node.input(0).dtype() == DType::kBool, "the condition must be bool");
  const std::array graphs = {node.Graph("then_branch"), node.Graph("else_branch")};
  for (const Subgraph& graph : graphs) {
    Require(std::ssize(graph.stored().outputs) == node.num_outputs(), "it has ", node.num_outputs(),
            " outputs, but a branch has ", graph.stored().outputs.size());
  }
  const Input condition = AsScalar(s, node.input(0));
  if (const std::optional<double> holds = s.ok() ? node.number(0) : std::nullopt)
    return node.Give(graphs[*holds != 0 ? 0 : 1].Import(s, {}));
  if (!s.ok()) return {};

  std::array branches = {InnerFunction(s, "then"), InnerFunction(s, "else")};
  std::array results = {TryImport(graphs[0], branches[0]), TryImport(graphs[1], branches[1])};
  for (const int i : {0, 1}) {
    if (results[i].ok() || !results[1 - i].ok()) continue;
    branches[i] = InnerFunction(s, "failure");
    results[i] = Failing(branches[i].scope(), results[i].status(), *results[1 - i]);
  }
  std::vector<KnownType> types;
  for (int output = 0; output < node.num_outputs(); ++output) {
    const KnownType& type = types.emplace_back(
        KnownType::Of((*results[0])[output]).Relaxed(KnownType::Of((*results[1])[output])));
    for (const int i : {0, 1}) {
      Value result = (*results[i])[output];
      if (type.contents.is_optional) result = AsOptional(branches[i].scope(), result);
      if (const Status returned = branches[i].Return({result.output}); !returned.ok())
        throw StatusError(returned);
    }
  }
  const Operation choice = *internal::AddChoice(s, "If", &condition, branches);
  Values outputs;
  for (int i = 0; i < node.num_outputs(); ++i) outputs.push_back(types[i].Label(choice.output(i)));
  return node.Give(outputs);
}
RUNNEL_ONNX_OP("If", If,
               {.attributes = "then_branch else_branch",
                .note = "If the branches give different ranks, and a later node needs the rank, "
                        "only `then_branch` can be taken."});

}  // namespace
}  // namespace runnel::onnx
