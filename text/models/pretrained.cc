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
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/safetensors/safetensors.h"
#include "runnel/text/models/layers.h"
#include "runnel/text/models/model_folder.h"
#include "runnel/text/models/packed_weights.h"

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
  StatusOr<const onnx::StoredTensor*> Find(const std::string& name, const Shape& shape) const {
    RUNNEL_RETURN_IF_ERROR(config.status());
    const auto found = stored.find(name);
    if (found == stored.end()) return NotFound(path, " lacks '", name, "'");
    if (found->second.shape != shape) {
      return InvalidArgument(path, ": '", name, "' is ", found->second.shape,
                             ", but the config calls for ", shape);
    }
    // Narrower ones mean nothing without their scales.
    if (const auto element = *onnx::TraitsOfElement(found->second.type);
        !IsFloating(element.dtype) || element.is_emulated) {
      return Unimplemented(path, ": '", name, "' is ", element.name,
                           ", and files of quantized weights are not supported");
    }
    return &found->second;
  }

  bool IsTrainable(const std::string& name) const {
    return std::ranges::any_of(options.trainable, [&](const auto& p) { return Matches(p, name); });
  }

  // Null unless it is a constant that may be packed. Weight() reports what is wrong with it.
  const onnx::StoredTensor* Packable(const std::string& name, const Shape& shape) const {
    const StatusOr<const onnx::StoredTensor*> found = Find(name, shape);
    const bool may = found.ok() && shape.num_elements() > 0 && !IsTrainable(name) &&
                     options.weights != WeightFormat::kFloat;
    return may ? *found : nullptr;
  }

  bool quantizes() const { return options.weights >= WeightFormat::kInt8; }

  internal::PackedMatrix Pack(const std::string& name, const LinearOptions& use) const {
    using enum kernels::Storage;
    const auto storage = options.weights == WeightFormat::kInt4 && !use.is_head ? kInt4 : kInt8;
    const StatusOr<internal::PackedMatrix> matrix =
        packed->Add(scope, name, stored.at(name), use.inputs_first,
                    quantizes() ? std::optional(storage) : std::nullopt);
    if (matrix.ok()) return *matrix;
    return {{kFloat, 1, 1}, scope.Fail(matrix.status().WithContext(path)).output(0)};
  }

  Scope scope;
  std::string path;
  Config config;
  safetensors::StoredTensors stored;
  PretrainedOptions options;
  std::shared_ptr<internal::PackedWeights> packed;
  // Whether its layers are those that Calibrate watches.
  bool observes = false;
  bool is_calibrated = false;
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
  int64_t bytes = 0;
  for (const auto& each : stored) bytes += each.second.data.num_elements();
  const auto packed = std::make_shared<internal::PackedWeights>(options.threads, bytes);
  return Pretrained(
      std::make_shared<State>(scope, path, config, std::move(stored), options, packed), "");
}

const Config& Pretrained::config() const { return state_->config; }

Status Pretrained::status() const {
  return config().status().ok() ? state_->scope.status() : config().status();
}

Status Pretrained::CheckAdapter() const {
  return state_->options.adapter.check ? state_->options.adapter.check(state_->linear_modules)
                                       : OkStatus();
}

Status Pretrained::Calibrate(
    const std::function<void(const Scope&, const Pretrained&)>& run) const {
  if (state_->options.weights != WeightFormat::kInt4 || std::exchange(state_->is_calibrated, true))
    return OkStatus();
  const Scope s = Scope::NewEagerScope({.threads = state_->options.threads, .use_plugins = false});
  const Pretrained watched(std::make_shared<State>(s, state_->path, config(), state_->stored,
                                                   PretrainedOptions(), state_->packed, true),
                           prefix_);
  run(s, watched);
  return watched.status();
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
  const StatusOr<const onnx::StoredTensor*> found = state_->Find(whole, shape);
  if (!found.ok()) return s.Fail(found.status()).output(0);
  if (state_->weights.contains(whole)) return state_->weights.at(whole);
  const onnx::StoredTensor& stored = **found;
  Input weight = s.is_eager() ? s.AsOutput(onnx::Decode(stored)) : onnx::StoredConstant(s, stored);
  if (state_->IsTrainable(whole))
    weight = state_->variables.emplace_back(s, whole, AsFloat(s, weight));
  // Copying a small one has mapped the pages around it too.
  MappedFile::Evict(stored.data.data(), stored.data.num_elements());
  return state_->weights.emplace(whole, weight).first->second;
}

nn::Activation Pretrained::Product(const std::string& name, const Shape& shape,
                                   const LinearOptions& options) const {
  const std::string whole = prefix_ + name;
  const onnx::StoredTensor* const stored = state_->Packable(whole, shape);
  if (stored != nullptr && state_->observes) {
    return [=, state = state_](const Scope& s, const Output& x) {
      return state->packed->Observe(s, whole, *stored, options.inputs_first, x);
    };
  }
  // The ordinary MatMul holds floats at their size too, and fuses with what follows it.
  if (stored != nullptr && (state_->quantizes() || state_->packed->Has(whole) ||
                            onnx::TraitsOfElement(stored->type)->bits == 16)) {
    return [matrix = state_->Pack(whole, options)](const Scope& s, const Output& x) {
      return matrix.Multiply(s, x);
    };
  }
  return [=, weight = Weight(name, shape)](const Scope& s, const Output& x) {
    return ops::BatchMatMulV2(s, x, AsFloat(s, weight), {.adj_y = !options.inputs_first});
  };
}

nn::Layer Pretrained::Linear(const std::string& name, int64_t inputs, int64_t units,
                             const LinearOptions& options) const {
  const nn::Activation product =
      Product(name + ".weight", options.inputs_first ? Shape{inputs, units} : Shape{units, inputs},
              options);
  const Input bias = options.use_bias ? Weight(name + ".bias", {units}) : Input();
  const nn::Layer layer = [=](const Scope& s, const Output& x) {
    const Output y = product(s, x);
    return options.use_bias ? ops::BiasAdd(s, y, AsFloat(s, bias)) : y;
  };
  if (!state_->options.adapter.wrap || !status().ok()) return layer;
  state_->linear_modules.push_back({prefix_ + name, inputs, units, options.inputs_first});
  return state_->options.adapter.wrap(state_->scope, state_->linear_modules.back(), layer);
}

nn::Layer Pretrained::Embedding(const std::string& name, int64_t vocabulary, int64_t units,
                                const EmbeddingOptions& options) const {
  // A smaller table, as of positions, saves too little to be worth a loss.
  constexpr int64_t kLargeTable = 1 << 22;
  const std::string whole = prefix_ + name + ".weight";
  if (!state_->observes && state_->Packable(whole, {vocabulary, units}) != nullptr &&
      (options.is_tied || (state_->quantizes() && vocabulary * units >= kLargeTable))) {
    return [matrix = state_->Pack(whole, {.is_head = true})](const Scope& s, const Output& ids) {
      return matrix.Gather(s, ids);
    };
  }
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
