#include "runnel/cc/nn/layer.h"

#include <algorithm>
#include <set>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/nn/summary.h"
#include "runnel/cc/nn/weights.h"
#include "runnel/cc/variables/freezing.h"
#include "runnel/cc/variables/use_recording.h"
#include "runnel/cc/variables/variable_uses.h"

namespace runnel::nn {

using runnel::internal::FreezeSwitch;
using runnel::internal::UseRecording;
using runnel::internal::VariableUses;

Layer::Layer(Forward forward)
    : forward_(std::move(forward)),
      uses_(std::make_shared<VariableUses>()),
      freezing_(std::make_shared<FreezeSwitch>()) {}

Layer::Layer(const Scope& scope, std::string_view kind, WeightedForward forward)
    : weights_(std::make_shared<internal::Weights>(scope, kind)),
      uses_(std::make_shared<VariableUses>()),
      freezing_(weights_, &weights_->freezing()) {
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
  const UseRecording recording([this](const Output& handle) {
    uses_->Add(handle);
    freezing_->ApplyTo(handle);
  });
  internal::CallRecording* const calls = internal::CallRecording::Current();
  if (calls == nullptr) return forward_(s, input, mode);
  const std::string name = weights_ != nullptr ? weights_->name() : parts_ ? "layers" : "";
  return calls->Record(name, [&] { return forward_(s, input, mode); });
}

void Layer::SetFrozen(bool frozen) const {
  if (parts_ != nullptr) {
    for (const Layer& part : *parts_) part.SetFrozen(frozen);
  }
  freezing_->Set(frozen);
  for (const Variable& variable : variables()) freezing_->ApplyTo(variable.handle());
}

StatusOr<std::string> Layer::Summary(const Scope& scope, const Input& x, Location location) const {
  internal::CallRecording calls;
  RUNNEL_RETURN_IF_ERROR((*this)(scope, x, {}, location).status());
  return calls.Table();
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
