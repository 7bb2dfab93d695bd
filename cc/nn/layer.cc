#include "runnel/cc/nn/layer.h"

#include <algorithm>
#include <set>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/nn/weights.h"
#include "runnel/cc/variables/use_recording.h"
#include "runnel/cc/variables/variable_uses.h"

namespace runnel::nn {

using runnel::internal::UseRecording;
using runnel::internal::VariableUses;

Layer::Layer(Forward forward)
    : forward_(std::move(forward)), uses_(std::make_shared<VariableUses>()) {}

Layer::Layer(const Scope& scope, std::string_view kind, WeightedForward forward)
    : weights_(std::make_shared<internal::Weights>(scope, kind)),
      uses_(std::make_shared<VariableUses>()) {
  forward_ = [own = weights_, forward = std::move(forward)](const Scope& s, const Output& x,
                                                            const Mode& mode) {
    return forward(s, x, mode, *own);
  };
}

Layer::Layer(Forward forward, const std::vector<Layer>& parts) : Layer(std::move(forward)) {
  parts_ = std::make_shared<std::vector<Layer>>(parts);
}

Layer::Layer(const Layer&) = default;
Layer& Layer::operator=(const Layer&) = default;
Layer::~Layer() = default;

Output Layer::operator()(const Scope& scope, const Input& x, const Mode& mode,
                         Location location) const {
  const Scope s = scope.At(location);
  if (!forward_) return internal::Mistake(s, "the layer has no function");
  const runnel::internal::UsingScope operators(s);
  const Output input = s.AsOutput(x);
  const UseRecording recording([uses = uses_.get()](const Output& handle) { uses->Add(handle); });
  return forward_(s, input, mode);
}

std::vector<Variable> Layer::variables() const {
  std::vector<Variable> all;
  std::set<const Node*> seen;
  const auto add = [&](const std::vector<Variable>& variables) {
    std::ranges::copy_if(variables, std::back_inserter(all), [&](const Variable& each) {
      return seen.insert(runnel::internal::GraphAccess::NodeOf(each.handle())).second;
    });
  };
  if (weights_ != nullptr) add(weights_->variables());
  if (parts_ != nullptr) {
    for (const Layer& part : *parts_) add(part.variables());
  }
  add(uses_->variables());
  return all;
}

Sequential::Sequential(const std::vector<Layer>& layers)
    : Layer(
          [layers](const Scope& s, Output x, const Mode& mode) {
            for (const Layer& layer : layers) x = layer(s, x, mode);
            return x;
          },
          layers) {}

}  // namespace runnel::nn
