#include "runnel/cc/models/saved_model.h"

#include <random>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/models/import_into.h"
#include "runnel/cc/models/restored_variables.h"
#include "runnel/cc/models/signature_function.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/readable_folders.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/saved_model/model_folder.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel {

struct internal::LoadedModel {
  Session session;
  std::map<std::string, Signature> signatures;
  std::map<std::string, StoredSignature> stored;
  std::vector<Variable> variables = {};
  std::map<std::string, Function> functions = {};
  // That of the variables' eager Scope. Null on a grpc:// server.
  std::shared_ptr<GraphBuilder> builder = {};
};

namespace {

template <typename Map>
std::string KeysOf(const Map& map) {
  return map.empty() ? "none" : absl::StrJoin(map, ", ", [](std::string* out, const auto& entry) {
    *out += entry.first;
  });
}

StatusOr<std::map<std::string, Output>> Resolve(
    const internal::Imported& imported, const std::map<std::string, SignatureEntry>& entries) {
  std::map<std::string, Output> values;
  for (const auto& [key, entry] : entries) {
    RUNNEL_ASSIGN_OR_RETURN(values[key], imported.Value(entry.name));
  }
  return values;
}

StatusOr<SessionOptions> WithOwnFiles(SessionOptions options, const StoredModel& stored) {
  std::vector<std::string>& readable = options.readable_folders;
  RUNNEL_ASSIGN_OR_RETURN(const auto linked, LinkedFilesOf(stored.path, stored.assets));
  readable.insert(readable.end(), linked.begin(), linked.end());
  readable.push_back(FolderOf(stored.path));
  for (const std::string& file : BundleFiles(stored.checkpoint))
    RUNNEL_RETURN_IF_ERROR(CheckReadable(file, readable));
  return options;
}

// A checkpoint may hold much else: an optimizer's state, or Keras 3's second copy of every weight.
StatusOr<std::set<std::string>> NeededVariables(const internal::Imported& imported,
                                                const std::map<std::string, Signature>& signatures,
                                                const std::string& init_op) {
  std::set<std::string> names;
  for (const auto& [key, signature] : signatures) {
    RUNNEL_ASSIGN_OR_RETURN(const FunctionBody function,
                            internal::ExtractSignature(imported.graph(), signature));
    names.merge(internal::VariablesOf(function));
  }
  if (init_op.empty()) return names;
  RUNNEL_ASSIGN_OR_RETURN(const Operation init, imported.Target(init_op));
  RUNNEL_ASSIGN_OR_RETURN(
      const FunctionBody function,
      ExtractRun({imported.graph(), {}, {}, {internal::GraphAccess::NodeOf(init)}}));
  names.merge(internal::VariablesOf(function));
  return names;
}

StatusOr<internal::LoadedModel> Build(StoredModel stored, const LoadOptions& options) {
  // As in TensorFlow, a model that samples with no seed draws other numbers each time it is loaded.
  const Scope scope = Scope::NewRootScope({.seed = std::random_device()()});
  RUNNEL_ASSIGN_OR_RETURN(const internal::Imported imported,
                          internal::Imported::Into(scope, std::move(stored.module)));
  RUNNEL_ASSIGN_OR_RETURN(const SessionOptions session_options,
                          WithOwnFiles(options.session, stored));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(scope, session_options));
  internal::LoadedModel model = {session, {}, stored.signatures};
  for (const auto& [key, signature] : stored.signatures) {
    RUNNEL_ASSIGN_OR_RETURN(model.signatures[key].inputs, Resolve(imported, signature.inputs));
    RUNNEL_ASSIGN_OR_RETURN(model.signatures[key].outputs, Resolve(imported, signature.outputs));
  }
  const auto run = [&](const std::string& name, std::string_view purpose) -> Status {
    if (name.empty()) return OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(const Operation op, imported.Target(name));
    return internal::SessionAccess::RunInitOp(session, op, internal::Preserve::kNothing)
        .WithContext(purpose);
  };
  internal::RestoredVariables variables(session, imported.graph());
  const std::string restoring = absl::StrCat("restoring from ", stored.checkpoint);
  const bool is_private = options.session.target.empty() && options.targets.empty();
  StatusOr<bool> is_filled = false;
  if (is_private && !stored.objects.empty() && !stored.restore_op.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(const std::set<std::string> needed,
                            NeededVariables(imported, model.signatures, stored.init_op));
    is_filled = variables.FillOnly(needed, stored.checkpoint, stored.objects);
    RUNNEL_RETURN_IF_ERROR(is_filled.status().WithContext(restoring));
  }
  if (!*is_filled) {
    RUNNEL_RETURN_IF_ERROR(run(stored.restore_op, restoring));
    RUNNEL_RETURN_IF_ERROR(variables.FillFromObjects(stored.checkpoint, stored.objects));
  }
  RUNNEL_RETURN_IF_ERROR(run(stored.init_op, "running its init op"));
  for (const auto& [key, signature] : model.signatures) {
    RUNNEL_RETURN_IF_ERROR(variables.CheckReady(signature, stored.checkpoint)
                               .WithContext(absl::StrCat("signature '", key, "'")));
  }
  if (is_private) RUNNEL_RETURN_IF_ERROR(variables.ReleaseUnused());
  if (options.session.target.starts_with(cluster::kGrpcScheme)) return model;

  RUNNEL_ASSIGN_OR_RETURN(
      const internal::ModelResources resources,
      internal::ModelResources::Of(session, model.signatures, stored.frozen, options.session));
  model.variables = resources.variables();
  model.builder = resources.builder();
  for (const auto& [key, signature] : model.signatures)
    model.functions.emplace(key, resources.FunctionFor(signature));
  return model;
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

}  // namespace

StatusOr<SavedModel> SavedModel::Load(const std::string& folder, const LoadOptions& options) {
  return CatchExceptions([&]() -> StatusOr<SavedModel> {
    RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
    RUNNEL_ASSIGN_OR_RETURN(StoredModel stored,
                            ReadSavedModel(folder, {.tags = options.tags,
                                                    .signatures = options.signatures,
                                                    .targets = options.targets}));
    const std::string path = stored.path;
    if (stored.signatures.empty())
      return InvalidArgument(path, " has no signatures; save the model with at least one");
    StatusOr<internal::LoadedModel> model = Build(std::move(stored), options);
    RUNNEL_RETURN_IF_ERROR(model.status().WithContext(path));
    return SavedModel(std::make_shared<internal::LoadedModel>(std::move(*model)));
  });
}

const std::map<std::string, Signature>& SavedModel::signatures() const {
  return model_->signatures;
}

const Session& SavedModel::session() const {
  // A restore may have left values waiting for it. The session refuses to run after an error.
  if (model_->builder != nullptr) {
    const Status restored = internal::Guests::BeforeUse(model_->builder);
    if (!restored.ok())
      internal::SessionAccess::RootStateOf(model_->session).KeepFirstError(restored);
  }
  return model_->session;
}

const std::vector<Variable>& SavedModel::variables() const {
  session();
  return model_->variables;
}

StatusOr<Function> SavedModel::function(const std::string& signature) const {
  const auto found = model_->functions.find(signature);
  if (found != model_->functions.end()) return found->second;
  if (!signatures().contains(signature)) return NoSuchSignature(signature, signatures());
  return FailedPrecondition("a model on a grpc:// server can be run, but not called as a Function");
}

StatusOr<std::map<std::string, Tensor>> SavedModel::Run(
    const std::map<std::string, Literal>& inputs, const CallOptions& options) const {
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
    const Tensor& fallback = model_->stored.at(options.signature).inputs.at(key).default_value;
    if (fallback.has_value()) {
      RUNNEL_RETURN_IF_ERROR(AddFeed(key, input, fallback, request.feeds));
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
