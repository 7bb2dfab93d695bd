#include "runnel/cc/onnx/ops/gate_activations.h"

#include <algorithm>

#include <absl/strings/match.h>

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

using S = const Scope&;
using X = const Output&;

struct Kind {
  std::string_view name;
  // Whether it takes none, an alpha, or an alpha and a beta.
  int parameters;
  GateActivation with_defaults;
};

constexpr Kind kKinds[] = {
    {"Sigmoid", 0, {[](S s, X x, float, float) { return ops::Sigmoid(s, x); }}},
    {"Tanh", 0, {[](S s, X x, float, float) { return ops::Tanh(s, x); }}},
    {"Relu", 0, {[](S s, X x, float, float) { return ops::Relu(s, x); }}},
    {"Softsign", 0, {[](S s, X x, float, float) { return ops::Softsign(s, x); }}},
    {"Softplus", 0, {[](S s, X x, float, float) { return ops::Softplus(s, x); }}},
    {"LeakyRelu",
     1,
     {[](S s, X x, float a, float) { return ops::LeakyRelu(s, x, {.alpha = a}); }, 0.01F}},
    {"ThresholdedRelu",
     1,
     {[](S s, X x, float a, float) { return ops::SelectV2(s, x > a, x, 0); }, 1}},
    {"Elu",
     1,
     {[](S s, X x, float a, float) { return ops::SelectV2(s, x > 0, x, ops::Elu(s, x) * a); }, 1}},
    {"Affine", 2, {[](S, X x, float a, float b) { return x * a + b; }, 1, 0}},
    {"ScaledTanh", 2, {[](S s, X x, float a, float b) { return ops::Tanh(s, x * b) * a; }, 1, 1}},
    {"HardSigmoid",
     2,
     {[](S s, X x, float a, float b) { return ops::Minimum(s, ops::Relu(s, x * a + b), 1); }, 0.2F,
      0.5F}},
};

}  // namespace

std::vector<GateActivation> GateActivationsOf(const OnnxNode& node,
                                              const std::vector<std::string>& defaults,
                                              int64_t directions) {
  const size_t count = defaults.size() * directions;
  std::vector<std::string> names = node.Strings("activations");
  // RNN's own default names two, whatever the direction.
  Require(names.empty() || names.size() == count || names.size() == 2 * defaults.size(),
          "it needs ", count, " activations, but has ", names.size());
  if (names.empty()) {
    for (size_t i = 0; i < count; ++i) names.push_back(defaults[i % defaults.size()]);
  }
  const std::vector<float> alphas = node.Floats("activation_alpha");
  const std::vector<float> betas = node.Floats("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateActivation> activations;
  for (const std::string& name : names) {
    const Kind* const kind = std::ranges::find_if(
        kKinds, [&](const Kind& each) { return absl::EqualsIgnoreCase(each.name, name); });
    Require(kind != std::end(kKinds), "there is no activation '", name, "'");
    GateActivation& activation = activations.emplace_back(kind->with_defaults);
    if (kind->parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (kind->parameters == 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

}  // namespace runnel::onnx
