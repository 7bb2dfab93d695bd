#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/models/model.h"
#include "runnel/cc/session/callable.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/compiler/rows/independence.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/serving/models/loaders.h"

namespace runnel::serving::internal {
namespace {

using runnel::internal::GraphAccess;

// For the sizes after the first that a model leaves open. Texts take the first, and photos and
// sounds may need more.
constexpr int64_t kTypicalSizes[] = {16, 224, 16000};

std::vector<TensorSpec> SpecsOf(const std::map<std::string, Output>& values) {
  std::vector<TensorSpec> specs;
  for (const auto& [key, value] : values) {
    const Endpoint endpoint = GraphAccess::EndpointOf(value);
    specs.push_back({key, value.dtype(), value.shape(),
                     absl::StrCat(endpoint.node->name(), ":", endpoint.index)});
  }
  return specs;
}

std::vector<Shape> ShapesOf(const SignatureSpec& signature, int64_t rows, int64_t other_sizes) {
  std::vector<Shape> shapes;
  for (const TensorSpec& input : signature.inputs) {
    Shape& shape = shapes.emplace_back();
    for (const int64_t size : input.shape.dims())
      shape.Append(size != kUnknownDim ? size : shape.rank() == 0 ? rows : other_sizes);
  }
  return shapes;
}

class GraphServable final : public Servable {
 public:
  explicit GraphServable(const models::Model& model) : model_(model) {}

  Status Add(const std::string& name, const Signature& signature, int64_t max_batch) {
    SignatureSpec& spec =
        signatures.emplace_back(name, SpecsOf(signature.inputs), SpecsOf(signature.outputs));
    FunctionBody request = {.graph = runnel::internal::SessionAccess::GraphOf(model_.session()),
                            .arguments = {},
                            .results = {},
                            .targets = {}};
    CallableSpec run;
    for (const auto& [key, input] : signature.inputs) {
      request.arguments.push_back(GraphAccess::EndpointOf(input));
      run.feeds.emplace_back(input);
    }
    for (const auto& [key, output] : signature.outputs) {
      request.results.push_back(GraphAccess::EndpointOf(output));
      run.fetches.emplace_back(output);
    }
    spec.batching = FailedPrecondition("no input has an open first size, or one has no rank");
    if (!std::ranges::all_of(spec.inputs, [](const auto& each) { return each.shape.has_rank(); }))
      return OkStatus();
    const StatusOr<FunctionBody> function = ExtractRun(request);
    if (!function.ok()) return OkStatus();

    int64_t size = kTypicalSizes[0];
    if (ShapesOf(spec, 1, size) != ShapesOf(spec, 2, size)) {
      for (const int64_t each : kTypicalSizes) {
        size = each;
        spec.batching = passes::CheckRowsAreIndependent(
            *function, ShapesOf(spec, kUnknownDim, size), std::max<int64_t>(max_batch, 2));
        if (spec.batching.code() != StatusCode::kInvalidArgument) break;
      }
    }
    if (spec.batching.code() == StatusCode::kInvalidArgument) return OkStatus();
    // It runs no step, so a model that keeps state is not disturbed. The shapes are only a guess.
    RUNNEL_ASSIGN_OR_RETURN(const Callable callable, Callable::Create(model_.session(), run));
    const Status warmed = callable.WarmUp(ShapesOf(spec, 1, size));
    return warmed.code() == StatusCode::kResourceExhausted ? warmed : OkStatus();
  }

  StatusOr<std::vector<Tensor>> Run(const SignatureSpec& signature, std::span<const Tensor> inputs,
                                    std::span<const int> outputs,
                                    const std::stop_token& cancellation) const override {
    std::map<std::string, Literal> feeds;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].has_value()) feeds.emplace(signature.inputs[i].name, inputs[i]);
    }
    CallOptions options = {.signature = signature.name, .cancellation = cancellation};
    for (const int place : outputs) options.outputs.push_back(signature.outputs[place].name);
    RUNNEL_ASSIGN_OR_RETURN(auto named, model_.Run(feeds, options));
    std::vector<Tensor> results;
    results.reserve(outputs.size());
    for (const std::string& name : options.outputs) results.push_back(std::move(named[name]));
    return results;
  }

 private:
  const models::Model model_;
};

}  // namespace

LoadedServable LoadGraph(const std::string& path, const ModelServerOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const auto model,
                          models::Model::Load(path, {.session = options.session}));
  if (model.signatures().empty()) return InvalidArgument(path, " has no signature");
  auto servable = std::make_unique<GraphServable>(model);
  servable->platform = onnx::IsOnnxFile(path) ? "onnx_onnxv1"
                       : IsFolder(path)       ? "tensorflow_savedmodel"
                                              : "tensorflow_graphdef";
  for (const auto& [name, signature] : model.signatures())
    RUNNEL_RETURN_IF_ERROR(servable->Add(name, signature, options.max_batch));
  return servable;
}

}  // namespace runnel::serving::internal
