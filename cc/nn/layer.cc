#include "runnel/cc/nn/layer.h"

#include <algorithm>

#include "runnel/cc/nn/common.h"

namespace runnel::nn {

Layer::Layer(Forward forward) : forward_(std::move(forward)) {}

Layer::Layer(const Scope& scope, std::string_view kind, WeightedForward forward)
    : weights_{std::make_shared<internal::Weights>(scope, kind)} {
  forward_ = [own = weights_[0], forward = std::move(forward)](const Scope& s, const Output& x,
                                                               const Mode& mode) {
    return forward(s, x, mode, *own);
  };
}

Layer::Layer(Forward forward, const std::vector<Layer>& parts) : forward_(std::move(forward)) {
  for (const Layer& part : parts) {
    for (const auto& each : part.weights_) {
      if (std::ranges::count(weights_, each) == 0) weights_.push_back(each);
    }
  }
}

Layer::Layer(const Layer&) = default;
Layer& Layer::operator=(const Layer&) = default;
Layer::~Layer() = default;

Output Layer::operator()(const Scope& scope, const Input& x, const Mode& mode,
                         Location location) const {
  const Scope s = scope.At(location);
  if (!forward_) return internal::Mistake(s, "the layer has no function");
  const internal::UsingScope operators(s);
  return forward_(s, s.AsOutput(x), mode);
}

std::vector<Variable> Layer::variables() const {
  std::vector<Variable> all;
  for (const auto& each : weights_) std::ranges::copy(each->variables(), std::back_inserter(all));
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
