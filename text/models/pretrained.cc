#include "runnel/text/models/pretrained.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/nn/activations.h"
#include "runnel/cc/nn/dense.h"
#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/safetensors/safetensors.h"
#include "runnel/text/models/layers.h"
#include "runnel/text/models/model_folder.h"

namespace runnel::text {
namespace {

bool Matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

// Done at each use, so that the weight cache keeps only the packed form.
Output AsFloat(const Scope& s, const Input& weight) {
  const Output value = s.AsOutput(weight);
  return value.dtype() == DType::kFloat ? value : ops::Cast(s, value, DType::kFloat);
}

Output TanhGelu(const Scope& s, const Output& x) {
  const double scale = std::sqrt(2 / std::numbers::pi);
  return x * (ops::Tanh(s, x * (x * x * (0.044715 * scale) + scale)) * 0.5 + 0.5);
}

}  // namespace

struct Pretrained::State {
  Scope scope;
  std::string path;
  Config config;
  safetensors::StoredTensors stored;
  std::vector<std::string> trainable;
  Adapter adapter;
  std::vector<LinearModule> linear_modules = {};
  // A weight that two layers share is made once.
  std::map<std::string, Input> weights = {};
  std::vector<Variable> variables = {};
};

StatusOr<Pretrained> Pretrained::Open(const Scope& scope, const std::string& folder,
                                      const PretrainedOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const auto files,
                          internal::ModelFolder::Open(folder, options.readable_folders));
  return Open(scope, files, options);
}

StatusOr<Pretrained> Pretrained::Open(const Scope& scope, const internal::ModelFolder& folder,
                                      const PretrainedOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const Config config, folder.ReadConfig("config.json"));
  RUNNEL_ASSIGN_OR_RETURN(const std::string name, safetensors::WeightsFileIn(folder.path()));
  RUNNEL_ASSIGN_OR_RETURN(const std::string path, folder.Find(name));
  RUNNEL_ASSIGN_OR_RETURN(auto stored, safetensors::Map(path, folder.readable_folders()));
  if (folder.Has("adapter_config.json"))
    return Unimplemented(folder.path(), " has an adapter; merge that into the weights first");
  for (const std::string& pattern : options.trainable) {
    if (std::ranges::none_of(stored,
                             [&](const auto& each) { return Matches(pattern, each.first); }))
      return NotFound("no weight of ", path, " matches '", pattern, "'");
  }
  return Pretrained(std::make_shared<State>(scope, path, config, std::move(stored),
                                            options.trainable, options.adapter),
                    "");
}

const Config& Pretrained::config() const { return state_->config; }

Status Pretrained::status() const {
  return config().status().ok() ? state_->scope.status() : config().status();
}

Status Pretrained::CheckAdapter() const {
  return state_->adapter.check ? state_->adapter.check(state_->linear_modules) : OkStatus();
}

Pretrained Pretrained::operator/(const std::string& name) const {
  return {state_, prefix_ + name + "."};
}

bool Pretrained::Has(const std::string& name) const {
  const std::string module = prefix_ + name + ".";
  const auto next = state_->stored.lower_bound(module);
  return state_->stored.contains(prefix_ + name) ||
         (next != state_->stored.end() && next->first.starts_with(module));
}

Input Pretrained::Weight(const std::string& name, const Shape& shape) const {
  const Scope& s = state_->scope;
  const std::string whole = prefix_ + name;
  const auto fail = [&](const Status& error) { return s.Fail(error).output(0); };
  if (!config().status().ok()) return fail(config().status());
  const auto found = state_->stored.find(whole);
  if (found == state_->stored.end()) return fail(NotFound(state_->path, " lacks '", whole, "'"));
  const onnx::StoredTensor& stored = found->second;
  if (stored.shape != shape) {
    return fail(InvalidArgument(state_->path, ": '", whole, "' is ", stored.shape,
                                ", but the config calls for ", shape));
  }
  // Narrower ones mean nothing without their scales.
  if (const auto element = *onnx::TraitsOfElement(stored.type);
      !IsFloating(element.dtype) || element.is_emulated) {
    return fail(Unimplemented(state_->path, ": '", whole, "' is ", element.name,
                              ", and quantized weights are not supported"));
  }
  if (state_->weights.contains(whole)) return state_->weights.at(whole);
  Input weight = s.is_eager() ? s.AsOutput(onnx::Decode(stored)) : onnx::StoredConstant(s, stored);
  if (std::ranges::any_of(state_->trainable, [&](const auto& p) { return Matches(p, whole); }))
    weight = state_->variables.emplace_back(s, whole, AsFloat(s, weight));
  return state_->weights.emplace(whole, weight).first->second;
}

nn::Layer Pretrained::Linear(const std::string& name, int64_t inputs, int64_t units,
                             const LinearOptions& options) const {
  const Input weight =
      Weight(name + ".weight", options.inputs_first ? Shape{inputs, units} : Shape{units, inputs});
  const Input bias = options.use_bias ? Weight(name + ".bias", {units}) : Input();
  const nn::Layer layer = [=](const Scope& s, const Output& x) {
    const Output y = ops::BatchMatMulV2(s, x, AsFloat(s, weight), {.adj_y = !options.inputs_first});
    return options.use_bias ? ops::BiasAdd(s, y, AsFloat(s, bias)) : y;
  };
  if (!state_->adapter.wrap || !status().ok()) return layer;
  state_->linear_modules.push_back({prefix_ + name, inputs, units, options.inputs_first});
  return state_->adapter.wrap(state_->scope, state_->linear_modules.back(), layer);
}

nn::Layer Pretrained::Embedding(const std::string& name, int64_t vocabulary, int64_t units) const {
  const Input table = Weight(name + ".weight", {vocabulary, units});
  return [table](const Scope& s, const Output& ids) {
    return table.is_variable() ? ops::ResourceGather(s, table, ids, DType::kFloat)
                               : AsFloat(s, ops::GatherV2(s, table, ids, 0));
  };
}

nn::Layer Pretrained::LayerNorm(const std::string& name, int64_t width, double epsilon) const {
  // The first BERTs have TensorFlow's names.
  const bool is_old = Has(name + ".gamma");
  const Input scale = Weight(name + (is_old ? ".gamma" : ".weight"), {width});
  const Input offset = Weight(name + (is_old ? ".beta" : ".bias"), {width});
  return [=](const Scope& s, const Output& x) {
    const Output centred = x - ops::Mean(s, x, -1, {.keep_dims = true});
    const Output variance = ops::Mean(s, ops::Square(s, centred), -1, {.keep_dims = true});
    return centred * ops::Rsqrt(s, variance + epsilon) * AsFloat(s, scale) + AsFloat(s, offset);
  };
}

nn::Layer Pretrained::RmsNorm(const std::string& name, int64_t width, double epsilon) const {
  const Input scale = Weight(name + ".weight", {width});
  return [=](const Scope& s, const Output& x) {
    return text::RmsNorm(s, x, AsFloat(s, scale), epsilon);
  };
}

nn::Layer Pretrained::Activation(const std::string& key, const std::string& fallback) const {
  const std::string name = config().Text(key, fallback);
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") return TanhGelu;
  if (name == "silu" || name == "swish") return nn::Silu;
  if (name == "relu") return nn::Relu;
  if (name != "gelu") config().Refuse(key);
  return nn::Gelu;
}

nn::Layer Pretrained::Dropout(const std::string& key, double fallback) const {
  const double rate = config().Number(key, fallback);
  config().Demand(rate < 1, key, "below 1");
  return nn::Dropout(state_->scope.WithName(prefix_ + key), {.rate = rate});
}

std::vector<Variable> Pretrained::variables() const { return state_->variables; }

}  // namespace runnel::text
