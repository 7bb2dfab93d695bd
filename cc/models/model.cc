#include "runnel/cc/models/model.h"

#include <absl/strings/str_join.h>

#include "runnel/cc/models/loaded_model.h"
#include "runnel/cc/models/signature_function.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/fork.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel {

using models::Model;

namespace {

template <typename Map>
std::string KeysOf(const Map& map) {
  return map.empty() ? "none" : absl::StrJoin(map, ", ", [](std::string* out, const auto& entry) {
    *out += entry.first;
  });
}

Status NoSuchSignature(const std::string& key, const std::map<std::string, Signature>& signatures) {
  return NotFound("there is no signature '", key, "'; the signatures are: ", KeysOf(signatures));
}

Status AddFeed(const std::string& key, const Output& input, const Literal& literal,
               std::vector<Feed>& feeds) {
  StatusOr<Tensor> value = literal.ToTensor(input.dtype());
  if (value.ok() && !value->shape().IsCompatibleWith(input.shape()))
    value = InvalidArgument("expected the shape ", input.shape(), ", but got ", value->shape());
  if (!value.ok()) return value.status().WithContext(absl::StrCat("input '", key, "'"));
  feeds.emplace_back(input, *value);
  return OkStatus();
}

StatusOr<internal::LoadedModel> LoadAnyFormat(const std::string& path, const LoadOptions& options) {
  const bool is_onnx = onnx::IsOnnxFile(path);
  // A path that is absent is taken for a folder, unless its name says otherwise.
  const bool is_saved_model =
      !is_onnx && (IsFolder(path) || IsSavedModel(path) ||
                   (!PathExists(path) && BaseName(path).find('.') == std::string::npos));
  const auto not_for_it = [&](std::string_view what) {
    return InvalidArgument(path, " is ",
                           is_onnx          ? "an ONNX model"
                           : is_saved_model ? "a SavedModel"
                                            : "a GraphDef",
                           ", which ", what);
  };
  if (!is_onnx && !options.trainable.empty()) return not_for_it("says itself what is trainable");
  if (is_saved_model) return internal::LoadSavedModel(path, options);
  if (!options.tags.empty()) return not_for_it("has no tags");
  for (const std::string& key : options.signatures) {
    if (key != kDefaultSignature) return NoSuchSignature(key, {{kDefaultSignature, {}}});
  }
  if (!is_onnx) return internal::LoadGraphModel(path, options);
  if (!options.targets.empty()) return not_for_it("has no nodes to run for their effects");
  return internal::LoadOnnx(path, options);
}

}  // namespace

Status internal::LoadedModel::AddFunctions(const SessionOptions& options,
                                           const VariableFacts& facts,
                                           const std::shared_ptr<const onnx::StoredModel>& source) {
  if (options.target.starts_with(cluster::kGrpcScheme)) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const ModelResources resources,
                          ModelResources::Of(session, signatures, facts, options));
  variables = resources.variables();
  builder = resources.builder();
  for (const auto& [key, signature] : signatures)
    functions.emplace(key, resources.FunctionFor(signature, source));
  return OkStatus();
}

StatusOr<Model> Model::Load(const std::string& path, const LoadOptions& options) {
  const ForkGuard fork_guard;
  RUNNEL_RETURN_IF_ERROR(fork_guard.status());
  return CatchExceptions([&]() -> StatusOr<Model> {
    RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
    RUNNEL_ASSIGN_OR_RETURN(internal::LoadedModel model, LoadAnyFormat(path, options));
    return Model(std::make_shared<internal::LoadedModel>(std::move(model)));
  });
}

const std::map<std::string, Signature>& Model::signatures() const { return model_->signatures; }

const Session& Model::session() const {
  // A restore may have left values waiting for it. The session refuses to run after an error.
  if (model_->builder != nullptr) {
    const Status restored = internal::Guests::BeforeUse(model_->builder);
    if (!restored.ok())
      internal::SessionAccess::RootStateOf(model_->session).KeepFirstError(restored);
  }
  return model_->session;
}

const std::vector<Variable>& Model::variables() const {
  session();
  return model_->variables;
}

StatusOr<Function> Model::function(const std::string& signature) const {
  const auto found = model_->functions.find(signature);
  if (found != model_->functions.end()) return found->second;
  if (!signatures().contains(signature)) return NoSuchSignature(signature, signatures());
  return FailedPrecondition("a model on a grpc:// server can be run, but not called as a Function");
}

StatusOr<std::map<std::string, Tensor>> Model::Run(const std::map<std::string, Literal>& inputs,
                                                   const CallOptions& options) const {
  const auto found = signatures().find(options.signature);
  if (found == signatures().end()) return NoSuchSignature(options.signature, signatures());
  const Signature& signature = found->second;
  const auto wrong_name = [&](std::string_view kind, const std::string& key,
                              const std::map<std::string, Output>& right) {
    return InvalidArgument("signature '", options.signature, "' has no ", kind, " '", key,
                           "'; its ", kind, "s are: ", KeysOf(right));
  };
  for (const auto& [key, value] : inputs) {
    if (!signature.inputs.contains(key)) return wrong_name("input", key, signature.inputs);
  }
  RunRequest request = {.targets = {options.targets.begin(), options.targets.end()},
                        .timeout = options.timeout,
                        .cancellation = options.cancellation,
                        .profile = options.profile};
  for (const auto& [key, input] : signature.inputs) {
    const auto given = inputs.find(key);
    if (given != inputs.end()) {
      RUNNEL_RETURN_IF_ERROR(AddFeed(key, input, given->second, request.feeds));
      continue;
    }
    const auto fallback = model_->default_inputs.find({options.signature, key});
    if (fallback != model_->default_inputs.end()) {
      RUNNEL_RETURN_IF_ERROR(AddFeed(key, input, fallback->second, request.feeds));
    } else if (input.operation().type() != "PlaceholderWithDefault") {
      return InvalidArgument("input '", key, "' (", input.dtype(), input.shape(),
                             ") is missing; the inputs are: ", KeysOf(signature.inputs));
    }
  }
  std::map<std::string, Tensor> outputs;
  for (const std::string& key : options.outputs) {
    if (!signature.outputs.contains(key)) return wrong_name("output", key, signature.outputs);
    outputs[key] = {};
  }
  for (const auto& [key, output] : signature.outputs) {
    if (options.outputs.empty()) outputs.emplace_hint(outputs.end(), key, Tensor());
    if (options.outputs.empty() || outputs.contains(key)) request.fetches.emplace_back(output);
  }
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Tensor> values, session().Run(request));
  auto value = values.begin();
  for (auto& [key, output] : outputs) output = std::move(*value++);
  return outputs;
}

}  // namespace runnel
