// A model as Hugging Face stores it, as layers that have its weights.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runnel/cc/nn/layer.h"
#include "runnel/text/models/config.h"

namespace runnel::text {

namespace internal {
class ModelFolder;
}

struct LinearModule {
  // As in the file, such as "model.layers.0.self_attn.q_proj".
  std::string name;
  int64_t inputs = 0;
  int64_t units = 0;
  bool inputs_first = false;
};

// Changes a model's linear layers, as LoRA does. By default it changes nothing.
struct Adapter {
  // Returns the layer to use in place of the given one. Its errors go to the Scope.
  std::function<nn::Layer(const Scope&, const LinearModule&, const nn::Layer&)> wrap = {};
  // Whether it suits a model whose linear layers are these.
  std::function<Status(const std::vector<LinearModule>&)> check = {};
};

// How the matrices that do not train are held.
enum class WeightFormat {
  // At their size in the file. Arithmetic is in float, and nothing is lost.
  kStored,
  // As floats for the ordinary MatMul, so that the graph can be exported.
  kFloat,
  // As blocks of integers with scales: 8.5 or 4.5 bits for each weight.
  kInt8,
  kInt4,
};

struct PretrainedOptions {
  // The weights that become float variables, by their names in the file, in which * stands for any
  // text. The others are constants.
  std::vector<std::string> trainable = {};
  // Where the folder's symbolic links may lead, besides into itself and a download cache's blobs.
  std::vector<std::string> readable_folders = {};
  Adapter adapter = {};
  WeightFormat weights = WeightFormat::kStored;
  // The most that pack the weights. 0 means one for each CPU.
  int threads = 0;
};

struct LinearOptions {
  bool use_bias = true;
  // Whether the weight is [inputs, units], as in GPT-2, and not [units, inputs].
  bool inputs_first = false;
  // Whether it gives the logits, for which 4 bits are too few.
  bool is_head = false;
};

struct EmbeddingOptions {
  // Whether a Linear of the same name will be the head. They then share one copy.
  bool is_tied = false;
};

// A folder with config.json and safetensors. Its layers are PyTorch's modules: one called "a.b" has
// the weights "a.b.weight" and "a.b.bias". They take and give floats. A weight that is missing, or
// has another shape, is an error of the Scope. Copies share the weights. For one thread at a time,
// but the layers are thread-safe, and may outlive it.
class Pretrained {
 public:
  static StatusOr<Pretrained> Open(const Scope& scope, const std::string& folder,
                                   const PretrainedOptions& options = {});
  static StatusOr<Pretrained> Open(const Scope& scope, const internal::ModelFolder& folder,
                                   const PretrainedOptions& options = {});

  const Config& config() const;
  // The first error of the config, or else of the Scope.
  Status status() const;
  // Whether the adapter suits the layers made so far. Transformer::Load asks at its end.
  Status CheckAdapter() const;

  // For kInt4, and only the first time, calls `run` with an eager Scope and this folder in it.
  // `run` makes the layers, and gives them some inputs. Layers that are made later then round more
  // finely where those were large. Transformer::Load does so with made-up tokens.
  Status Calibrate(const std::function<void(const Scope&, const Pretrained&)>& run) const;

  // The same folder, in which names begin with "name.".
  Pretrained operator/(const std::string& name) const;
  // Whether it has that weight, or a module with any.
  bool Has(const std::string& name) const;

  nn::Layer Linear(const std::string& name, int64_t inputs, int64_t units,
                   const LinearOptions& options = {}) const;
  nn::Layer Embedding(const std::string& name, int64_t vocabulary, int64_t units,
                      const EmbeddingOptions& options = {}) const;
  nn::Layer LayerNorm(const std::string& name, int64_t width, double epsilon) const;
  nn::Layer RmsNorm(const std::string& name, int64_t width, double epsilon) const;

  // These take the key of a setting in the config, and its fallback.
  nn::Layer Activation(const std::string& key, const std::string& fallback) const;
  nn::Layer Dropout(const std::string& key, double fallback) const;

  // The trainable weights of the layers made so far. They have the file's names, after the Scope's
  // prefix.
  std::vector<Variable> variables() const;

 private:
  struct State;
  Pretrained(std::shared_ptr<State> state, std::string prefix)
      : state_(std::move(state)), prefix_(std::move(prefix)) {}

  Input Weight(const std::string& name, const Shape& shape) const;
  // `x` times the weight.
  nn::Activation Product(const std::string& name, const Shape& shape,
                         const LinearOptions& options) const;

  std::shared_ptr<State> state_;
  std::string prefix_;
};

}  // namespace runnel::text
