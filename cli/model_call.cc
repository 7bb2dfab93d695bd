#include "cli/model_call.h"

#include <cmath>

#include <absl/strings/str_format.h>

#include "cli/output.h"
#include "runnel/cc/models/graph_def.h"
#include "runnel/cc/models/saved_model.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel::cli {
namespace {

StatusOr<Tensor> Convert(const Tensor& given, DType dtype) {
  if (given.dtype() == dtype) return given;
  if (given.num_elements() == 0) return Tensor::Zeros(dtype, given.shape());
  if (!IsTriviallyCopyable(given.dtype()) || !IsTriviallyCopyable(dtype))
    return InvalidArgument("it must be ", dtype, ", but the file holds ", given.dtype());
  RUNNEL_ASSIGN_OR_RETURN(Tensor converted, given.ConvertTo(dtype));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor before, given.ConvertTo(DType::kDouble));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor after, converted.ConvertTo(DType::kDouble));
  const bool may_round = IsFloating(given.dtype()) && IsFloating(dtype);
  const std::span<const double> from = *before.values<double>();
  const std::span<const double> to = *after.values<double>();
  for (size_t i = 0; i < from.size(); ++i) {
    if (may_round ? std::isfinite(from[i]) == std::isfinite(to[i]) : from[i] == to[i]) continue;
    return InvalidArgument("it must be ", dtype, ", and converting the file's ", given.dtype(),
                           " would change element ", i, ", ",
                           absl::StrFormat("%.17g to %.17g", from[i], to[i]));
  }
  // A double does not tell the largest integers apart.
  if (!IsFloating(given.dtype()) && !SameBits(*converted.ConvertTo(given.dtype()), given)) {
    return InvalidArgument("it must be ", dtype, ", which cannot hold all of the file's ",
                           given.dtype(), " exactly");
  }
  return converted;
}

StatusOr<Tensor> ConvertInput(const std::string& name, const Tensor& given, const Output& input) {
  StatusOr<Tensor> converted = Convert(given, input.dtype());
  if (converted.ok()) return converted;
  return converted.status().WithContext(absl::StrCat("input '", name, "'"));
}

SessionOptions SessionOptionsOf(const Command& command) {
  CompilerOptions compiler = command.compiler;
  compiler.graph_name = BaseName(command.path);
  return {.threads = command.threads,
          .use_plugins = command.use_plugins,
          .optimize = command.optimize,
          .readable_folders = command.readable_folders,
          .compiler = compiler};
}

StatusOr<ModelCall> LoadSavedModel(const Command& command, const Tensors& inputs) {
  CallOptions call = {
      .signature = command.signature.empty() ? kDefaultSignature : command.signature,
      .outputs = command.outputs,
      .targets = command.targets};
  RUNNEL_ASSIGN_OR_RETURN(const SavedModel model,
                          SavedModel::Load(command.path, {.signatures = {call.signature},
                                                          .tags = command.tags,
                                                          .targets = command.targets,
                                                          .session = SessionOptionsOf(command)}));
  const std::map<std::string, Output>& known = model.signatures().at(call.signature).inputs;
  std::map<std::string, Literal> values;
  for (const auto& [name, given] : inputs) {
    RUNNEL_ASSIGN_OR_RETURN(
        values[name], known.contains(name) ? ConvertInput(name, given, known.at(name)) : given);
  }
  return [=](std::vector<StepProfile>* profile) mutable {
    call.profile = profile;
    return model.Run(values, call);
  };
}

StatusOr<ModelCall> LoadGraph(const Command& command, const Tensors& inputs) {
  ImportOptions options = {.outputs = command.outputs, .targets = command.targets};
  for (const auto& [name, given] : inputs) options.inputs.push_back(name);
  const Scope scope = Scope::NewRootScope();
  const StatusOr<ImportedGraph> loaded = LoadGraphDef(scope, command.path, options);
  RUNNEL_RETURN_IF_ERROR(
      NameFormatOfFile(loaded.status(), command.path, "a SavedModel or a GraphDef"));
  const ImportedGraph& graph = *loaded;
  RunRequest request = {.fetches = {graph.outputs.begin(), graph.outputs.end()},
                        .targets = {graph.targets.begin(), graph.targets.end()}};
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(
        const Tensor value,
        ConvertInput(options.inputs[i], inputs.at(options.inputs[i]), graph.inputs[i]));
    request.feeds.push_back({graph.inputs[i], value});
  }
  SessionOptions session_options = SessionOptionsOf(command);
  session_options.readable_folders.push_back(FolderOf(command.path));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(scope, session_options));
  return [session, request,
          names = command.outputs](std::vector<StepProfile>* profile) mutable -> StatusOr<Tensors> {
    request.profile = profile;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, session.Run(request));
    Tensors outputs;
    for (size_t i = 0; i < names.size(); ++i) outputs[names[i]] = values[i];
    return outputs;
  };
}

}  // namespace

StatusOr<Tensors> ReadInputs(const Command& command) {
  Tensors inputs;
  for (const std::string& input : command.inputs) {
    const size_t at = input.find('=');
    RUNNEL_ASSIGN_OR_RETURN(inputs[input.substr(0, at)], ReadNpy(input.substr(at + 1)));
  }
  return inputs;
}

StatusOr<ModelCall> LoadModel(const Command& command, const Tensors& inputs) {
  return IsFolder(command.path) || IsSavedModel(command.path) ? LoadSavedModel(command, inputs)
                                                              : LoadGraph(command, inputs);
}

Status Run(const Command& command) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensors inputs, ReadInputs(command));
  RUNNEL_ASSIGN_OR_RETURN(const ModelCall call, LoadModel(command, inputs));
  RUNNEL_ASSIGN_OR_RETURN(const Tensors outputs, call(nullptr));
  return Deliver(outputs, command.out_folder);
}

}  // namespace runnel::cli
