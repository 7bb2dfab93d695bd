#include "cli/model_call.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include "cli/output.h"
#include "runnel/cc/models/model.h"
#include "runnel/cc/models/sequences.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel::cli {
namespace {

StatusOr<Tensor> Convert(const Tensor& given, DType dtype) {
  if (given.dtype() == dtype) return given;
  if (given.num_elements() == 0) return Tensor::Zeros(dtype, given.shape());
  if (!IsTriviallyCopyable(given.dtype()) || !IsTriviallyCopyable(dtype) ||
      (IsComplex(given.dtype()) && !IsComplex(dtype)))
    return InvalidArgument("it must be ", dtype, ", but the file holds ", given.dtype());
  RUNNEL_ASSIGN_OR_RETURN(Tensor converted, given.ConvertTo(dtype));
  const int parts = IsComplex(dtype) ? 2 : 1;
  const DType wide = IsComplex(dtype) ? DType::kComplex128 : DType::kDouble;
  RUNNEL_ASSIGN_OR_RETURN(const Tensor before, given.ConvertTo(wide));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor after, converted.ConvertTo(wide));
  const auto is_rounded = [](DType type) { return IsFloating(type) || IsComplex(type); };
  const bool may_round = is_rounded(given.dtype()) && is_rounded(dtype);
  const std::span from(static_cast<const double*>(before.data()), parts * given.num_elements());
  const std::span to(static_cast<const double*>(after.data()), from.size());
  for (size_t i = 0; i < from.size(); ++i) {
    if (may_round ? std::isfinite(from[i]) == std::isfinite(to[i]) : from[i] == to[i]) continue;
    return InvalidArgument("it must be ", dtype, ", and converting the file's ", given.dtype(),
                           " would change element ", i / parts, ", ",
                           absl::StrFormat("%.17g to %.17g", from[i], to[i]));
  }
  // A double does not tell the largest integers apart.
  if (!is_rounded(given.dtype()) && !SameBits(*converted.ConvertTo(given.dtype()), given)) {
    return InvalidArgument("it must be ", dtype, ", which cannot hold all of the file's ",
                           given.dtype(), " exactly");
  }
  return converted;
}

StatusOr<std::vector<Tensors>> ReadRequestFolders(const std::string& folder) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListRequests(folder));
  std::vector<Tensors> requests;
  for (const std::string& path : paths) {
    RUNNEL_ASSIGN_OR_RETURN(requests.emplace_back(), ReadRequest(path));
  }
  return requests;
}

}  // namespace

StatusOr<Tensor> ConvertInput(const std::string& name, const Tensor& given, const Output& input) {
  if (input.dtype() == DType::kVariant) {
    if (input.operation().type() == "PlaceholderWithDefault") return MakeOptional(given);
    return Unimplemented("input '", name, "' is a sequence, which a .npy file cannot hold");
  }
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

StatusOr<Tensors> ReadRequest(const std::string& folder) {
  constexpr std::string_view kSuffix = ".npy";
  Tensors inputs;
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFolder(folder));
  for (const std::string& file : files) {
    if (!absl::EndsWithIgnoreCase(file, kSuffix) || file.starts_with('.')) continue;
    RUNNEL_ASSIGN_OR_RETURN(inputs[file.substr(0, file.size() - kSuffix.size())],
                            ReadNpy(JoinPath(folder, file)));
  }
  if (inputs.empty()) return NotFound("the request ", folder, " has no .npy file");
  return inputs;
}

StatusOr<std::vector<std::string>> ListRequests(const std::string& folder) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(folder));
  std::ranges::sort(names);
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    if (!name.starts_with('.') && IsFolder(JoinPath(folder, name)))
      paths.push_back(JoinPath(folder, name));
  }
  if (paths.empty()) return NotFound(folder, " has no folder, and so no request");
  return paths;
}

StatusOr<std::vector<Tensors>> ReadRequests(const Command& command) {
  if (!command.requests.empty()) return ReadRequestFolders(command.requests);
  Tensors inputs;
  for (const std::string& input : command.inputs) {
    const size_t at = input.find('=');
    RUNNEL_ASSIGN_OR_RETURN(inputs[input.substr(0, at)], ReadNpy(input.substr(at + 1)));
  }
  return std::vector{inputs};
}

StatusOr<ModelCall> LoadModel(const Command& command, const std::vector<Tensors>& requests) {
  CallOptions call = {
      .signature = command.signature.empty() ? kDefaultSignature : command.signature,
      .outputs = command.outputs,
      .targets = command.targets};
  LoadOptions options = {.signatures = {call.signature},
                         .tags = command.tags,
                         .targets = command.targets,
                         .session = SessionOptionsOf(command)};
  if (!IsFolder(command.path) && !IsSavedModel(command.path) && PathExists(command.path)) {
    options.outputs = command.outputs;
    for (const auto& [name, given] : requests[0]) options.inputs.push_back(name);
  }
  RUNNEL_ASSIGN_OR_RETURN(const models::Model model, models::Model::Load(command.path, options));
  const std::map<std::string, Output>& known = model.signatures().at(call.signature).inputs;
  std::vector<std::map<std::string, Literal>> feeds;
  for (const Tensors& inputs : requests) {
    std::map<std::string, Literal>& values = feeds.emplace_back();
    for (const auto& [name, given] : inputs) {
      RUNNEL_ASSIGN_OR_RETURN(
          values[name], known.contains(name) ? ConvertInput(name, given, known.at(name)) : given);
    }
  }
  return [=](std::vector<StepProfile>* profile) mutable -> StatusOr<Tensors> {
    std::vector<StepProfile> steps;
    call.profile = profile == nullptr ? nullptr : &steps;
    Tensors outputs;
    for (const std::map<std::string, Literal>& values : feeds) {
      outputs.clear();
      RUNNEL_ASSIGN_OR_RETURN(outputs, model.Run(values, call));
      if (profile != nullptr) profile->insert(profile->end(), steps.begin(), steps.end());
      steps.clear();
    }
    return outputs;
  };
}

Status Run(const Command& command) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensors> requests, ReadRequests(command));
  RUNNEL_ASSIGN_OR_RETURN(const ModelCall call, LoadModel(command, requests));
  RUNNEL_ASSIGN_OR_RETURN(const Tensors outputs, call(nullptr));
  return Deliver(outputs, command.out_folder);
}

}  // namespace runnel::cli
