#include "runnel/cc/gradients/ops/inner_gradient.h"

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/graph/function_shapes.h"

namespace runnel::gradients {

using internal::GraphAccess;
using internal::ScopeState;

ForwardFunction::ForwardFunction(Op call, int branch)
    : call_(call),
      branch_(branch),
      body_(BranchesOf(*GraphAccess::NodeOf(call)).at(branch)),
      first_input_(call.num_inputs() - static_cast<int>(body_->arguments.size())) {}

Output ForwardFunction::Wrap(Endpoint value) const { return GraphAccess::Wrap(body_, value); }

Output ForwardFunction::Expose(S s, std::optional<Endpoint> value) const {
  const StatusOr<Endpoint> exposed = AddIntermediate(*GraphAccess::NodeOf(call_), branch_, value);
  return exposed.ok() ? GraphAccess::Beside(call_, *exposed) : s.Fail(exposed.status()).output(0);
}

// A gradient function asks for the forward op's inputs and outputs, which are in the function's own
// graph. Each is replaced by the cheapest thing outside that has its value: the call's input, for
// an argument that never changes; a copy, for a constant; and only otherwise what Expose gives.
Scope ForwardFunction::Translating(S s, std::function<Output(Value, DType)> pick) const {
  const auto known = std::make_shared<absl::flat_hash_map<Endpoint, Output>>();
  const auto translate = [*this, s, pick = std::move(pick), known](Value inner) {
    Endpoint value = GraphAccess::EndpointOf(inner);
    while (value.node->Is(OpRole::kIdentity)) value = value.node->inputs[0];
    const size_t argument = std::ranges::find(body_->arguments, value) - body_->arguments.begin();
    if (argument < body_->arguments.size() &&
        (!IsLoop(*GraphAccess::NodeOf(call_)) || HandsOn(*body_, argument)))
      return call_.input(InputOf(argument));
    if (const auto found = known->find(value); found != known->end()) return found->second;
    if (value.node->is_constant()) return (*known)[value] = s.AsOutput(value.info().constant);
    const Output exposed = Expose(s, value);
    return (*known)[value] = pick ? pick(exposed, inner.dtype()) : exposed;
  };
  ScopeState state = ScopeState::Of(s);
  state.translation =
      std::make_shared<internal::Translation>(body_->graph.get(), translate, state.translation);
  return std::move(state).ToScope();
}

internal::Backpropagation ForwardFunction::Towards(S s, const std::vector<bool>& arguments) const {
  Outputs sources;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i]) sources.push_back(Wrap(body_->arguments[i]));
  }
  return {s, internal::OperationsOf(body_->graph), sources};
}

std::vector<bool> ForwardFunction::WantedArguments() const {
  std::vector<bool> wanted(body_->arguments.size());
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = IsWanted(InputOf(i));
  return wanted;
}

}  // namespace runnel::gradients
