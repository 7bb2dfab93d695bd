// A loaded model of any kind, as the protocols see it.

#pragma once

#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel::text {
class LanguageModel;
}

namespace runnel::serving::internal {

struct TensorSpec {
  std::string name;
  DType dtype;
  Shape shape;
  // In the model's graph.
  std::string tensor_name = name;
  // Whether it is a table's cell: any type of number will do, and JSON's null is a missing value.
  bool is_cell = false;
};

// The place of the one with that name. `kind` is "input" or "output".
StatusOr<int> FindTensor(std::span<const TensorSpec> specs, std::string_view name,
                         std::string_view kind);

struct SignatureSpec {
  std::string name;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  // Why requests cannot be joined along the first size of each input that leaves it open, if so.
  Status batching = {};
};

inline constexpr std::string_view kServingDefault = "serving_default";
// That of trees, which takes all features as one input.
inline constexpr std::string_view kMatrixSignature = "matrix";

enum class ModelKind { kGraph, kTrees, kEmbedder, kLanguageModel };

// Thread-safe.
class Servable {
 public:
  virtual ~Servable() = default;

  // With no name, the default one, or the only one. `has_one_input` tells of the request.
  StatusOr<const SignatureSpec*> FindSignature(std::string_view name,
                                               bool has_one_input = false) const;

  // The inputs suit their specs, but those that the request left out have no value. Returns the
  // outputs at those places.
  virtual StatusOr<std::vector<Tensor>> Run(const SignatureSpec& signature,
                                            std::span<const Tensor> inputs,
                                            std::span<const int> outputs,
                                            const std::stop_token& cancellation) const = 0;

  // Null unless it is one. It has no signature.
  virtual const text::LanguageModel* language_model() const { return nullptr; }

  ModelKind kind = ModelKind::kGraph;
  // As the Open Inference Protocol names them, such as "onnx_onnxv1".
  std::string platform;
  std::vector<SignatureSpec> signatures;
};

// For models with no optional input.
Status CheckAllAreGiven(const SignatureSpec& signature, std::span<const Tensor> inputs);

}  // namespace runnel::serving::internal
