// `runnel inspect`.

#include <algorithm>

#include <absl/strings/str_join.h>

#include "cli/command.h"
#include "cli/curves.h"
#include "cli/description.h"
#include "cli/json.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/core/io/onnx/reader.h"

namespace runnel::cli {
namespace {

using Entries = std::map<std::string, SignatureEntry>;
using Rows = std::vector<std::vector<std::string>>;

Status ShowOnnxWeight(const Command& command) {
  RUNNEL_ASSIGN_OR_RETURN(const onnx::StoredModel model, onnx::ReadModel(command.path));
  const std::vector<onnx::StoredTensor>& weights = model.graph.initializers;
  const auto found = std::ranges::find(weights, command.tensor, &onnx::StoredTensor::name);
  if (found == weights.end())
    return NotFound(command.path, " has no weight '", command.tensor,
                    "'; without --tensor, all are listed");
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, Decode(*found));
  return Deliver({{command.tensor, tensor}}, command.out_folder);
}

Status ShowTensor(const Command& command) {
  if (onnx::IsOnnxFile(command.path)) return ShowOnnxWeight(command);
  RUNNEL_ASSIGN_OR_RETURN(const std::string prefix, CheckpointPrefix(command.path));
  RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(prefix));
  if (!reader.entries().contains(command.tensor)) {
    constexpr size_t kMaxListed = 50;
    std::vector<std::string_view> names;
    for (const auto& [name, entry] : reader.entries()) {
      if (names.size() <= kMaxListed)
        names.push_back(names.size() < kMaxListed ? std::string_view(name) : "...");
    }
    return NotFound("the checkpoint ", prefix, " has no '", command.tensor,
                    "'; it has: ", absl::StrJoin(names, ", "));
  }
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, reader.Read(command.tensor));
  return Deliver({{command.tensor, tensor}}, command.out_folder);
}

// A Json object finds its keys by search, so a large one is made from a list.
Json ToJson(const Entries& entries) {
  Json::object_t object;
  for (const auto& [key, entry] : entries) {
    const std::vector<int64_t> dims(entry.shape.dims().begin(), entry.shape.dims().end());
    const Json value = {{"dtype", IsValid(entry.dtype) ? Json(DTypeName(entry.dtype)) : Json()},
                        {"shape", entry.shape.has_rank() ? Json(dims) : Json()}};
    object.push_back({key, value});
  }
  return object;
}

Json ToJson(const Description& description) {
  Json signatures = Json::object();
  for (const auto& [key, signature] : description.signatures)
    signatures[key] = {{"inputs", ToJson(signature.inputs)},
                       {"outputs", ToJson(signature.outputs)}};
  Json json = {{"kind", description.kind},
               {"path", description.path},
               {"tags", description.tags},
               {"signatures", signatures},
               {"ops", description.op_counts},
               {"variables", ToJson(description.variables)},
               {"unsupported", description.unsupported}};
  if (description.kind != "ONNX") return json;
  json["producer"] = description.producer;
  json["opsets"] = description.opsets;
  json["metadata"] = description.metadata;
  json["dim_names"] = description.dim_names;
  for (const auto& [op, name, inputs, outputs] : description.nodes)
    json["nodes"].push_back({{"op", op}, {"name", name}, {"inputs", inputs}, {"outputs", outputs}});
  return json;
}

std::string TypeOf(const SignatureEntry& entry) {
  return IsValid(entry.dtype)
             ? absl::StrCat(entry.dtype,
                            entry.shape.has_rank() ? entry.shape.ToString() : " of any shape")
             : "";
}

// As in "float[batch,3]".
std::string TypeWithNames(const SignatureEntry& entry, const Description& description) {
  const auto names = description.dim_names.find(entry.name);
  if (names == description.dim_names.end() || std::ssize(names->second) != entry.shape.rank())
    return TypeOf(entry);
  std::vector<std::string> dims = names->second;
  for (int axis = 0; axis < entry.shape.rank(); ++axis) {
    const int64_t size = entry.shape.dim(axis);
    if (dims[axis].empty()) dims[axis] = size == kUnknownDim ? "?" : absl::StrCat(size);
  }
  return absl::StrCat(entry.dtype, "[", absl::StrJoin(dims, ","), "]");
}

void PrintSection(const std::string& heading, const Rows& rows) {
  if (!rows.empty()) PrintLine("");
  PrintTable(heading, rows);
}

void PrintOnnxProperties(const Description& description) {
  constexpr size_t kLongestShown = 100;
  Rows rows;
  if (!description.producer.empty()) rows.push_back({"producer", description.producer});
  for (const auto& [domain, version] : description.opsets)
    rows.push_back({"opset of " + domain, absl::StrCat(version)});
  for (const auto& [key, value] : description.metadata)
    rows.push_back({key, value.size() > kLongestShown ? "(long; see --json)" : value});
  PrintSection("Properties", rows);
  rows.clear();
  for (const auto& [op, name, inputs, outputs] : description.nodes) {
    rows.push_back({name, absl::StrCat(absl::StrJoin(outputs, ", "), " = ", op, "(",
                                       absl::StrJoin(inputs, ", "), ")")});
  }
  PrintSection("Nodes", rows);
}

void Print(const Description& description) {
  PrintLine(Printable(absl::StrCat(description.kind, " ", description.path,
                                   description.tags.empty() ? "" : ", tagged ",
                                   absl::StrJoin(description.tags, ", "))));
  PrintOnnxProperties(description);
  for (const auto& [key, signature] : description.signatures) {
    Rows rows;
    for (const auto& [name, input] : signature.inputs)
      rows.push_back({"input", name, TypeWithNames(input, description)});
    for (const auto& [name, output] : signature.outputs)
      rows.push_back({"output", name, TypeWithNames(output, description)});
    PrintSection(key.empty() ? "Placeholders, and the nodes that it ends in" : "Signature " + key,
                 rows);
  }
  Rows ops;
  int64_t nodes = 0;
  for (const auto& [op, count] : description.op_counts) {
    ops.push_back({op, absl::StrCat(count)});
    nodes += count;
  }
  PrintSection(absl::StrCat("Ops: ", nodes, " nodes of ", ops.size(), " kinds"), ops);
  Rows variables;
  int64_t elements = 0;
  for (const auto& [name, variable] : description.variables) {
    variables.push_back({name, TypeOf(variable)});
    elements += IsValid(variable.dtype) ? variable.shape.num_elements() : 0;
  }
  PrintSection(absl::StrCat(description.kind == "ONNX" ? "Weights: " : "Variables: ",
                            variables.size(), ", with ", elements, " elements"),
               variables);
  Rows unsupported;
  for (const std::string& each : description.unsupported) unsupported.push_back({each});
  PrintSection("Not supported", unsupported);
  if (unsupported.empty()) PrintLine("\nEverything in it is supported.");
}

}  // namespace

Status Inspect(const Command& command) {
  if (!command.tensor.empty()) return ShowTensor(command);
  const bool is_model = IsSavedModel(command.path) || onnx::IsOnnxFile(command.path);
  RUNNEL_ASSIGN_OR_RETURN(const Runs runs, is_model ? Runs() : ReadRuns(command.path));
  const bool has_only_events = !runs.empty() && !(IsFolder(command.path) &&
                                                  PathExists(JoinPath(command.path, "checkpoint")));
  Json json = {{"kind", "events"}, {"path", command.path}};
  if (!has_only_events) {
    RUNNEL_ASSIGN_OR_RETURN(Description description, Describe(command.path, command.tags));
    if (!command.nodes) description.nodes.clear();
    json = ToJson(description);
    if (!command.json) Print(description);
  } else if (!command.json) {
    PrintLine(Printable("events " + command.path));
  }
  if (!runs.empty() && command.json) json["runs"] = RunsToJson(runs);
  if (command.json) {
    PrintJson(json);
  } else {
    PrintRuns(runs);
  }
  return OkStatus();
}

}  // namespace runnel::cli
