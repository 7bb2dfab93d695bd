// `runnel inspect`.

#include <absl/strings/str_join.h>

#include "cli/command.h"
#include "cli/curves.h"
#include "cli/description.h"
#include "cli/json.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"

namespace runnel::cli {
namespace {

using Entries = std::map<std::string, SignatureEntry>;
using Rows = std::vector<std::vector<std::string>>;

Status ShowTensor(const Command& command) {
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
  return {{"kind", description.kind},
          {"path", description.path},
          {"tags", description.tags},
          {"signatures", signatures},
          {"ops", description.op_counts},
          {"variables", ToJson(description.variables)},
          {"unsupported", description.unsupported}};
}

std::string TypeOf(const SignatureEntry& entry) {
  return IsValid(entry.dtype)
             ? absl::StrCat(entry.dtype,
                            entry.shape.has_rank() ? entry.shape.ToString() : " of any shape")
             : "";
}

void PrintSection(const std::string& heading, const Rows& rows) {
  if (!rows.empty()) PrintLine("");
  PrintTable(heading, rows);
}

void Print(const Description& description) {
  PrintLine(Printable(absl::StrCat(description.kind, " ", description.path,
                                   description.tags.empty() ? "" : ", tagged ",
                                   absl::StrJoin(description.tags, ", "))));
  for (const auto& [key, signature] : description.signatures) {
    Rows rows;
    for (const auto& [name, input] : signature.inputs)
      rows.push_back({"input", name, TypeOf(input)});
    for (const auto& [name, output] : signature.outputs)
      rows.push_back({"output", name, TypeOf(output)});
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
  PrintSection(absl::StrCat("Variables: ", variables.size(), ", with ", elements, " elements"),
               variables);
  Rows unsupported;
  for (const std::string& each : description.unsupported) unsupported.push_back({each});
  PrintSection("Not supported", unsupported);
  if (unsupported.empty()) PrintLine("\nEverything in it is supported.");
}

}  // namespace

Status Inspect(const Command& command) {
  if (!command.tensor.empty()) return ShowTensor(command);
  RUNNEL_ASSIGN_OR_RETURN(const Runs runs,
                          IsSavedModel(command.path) ? Runs() : ReadRuns(command.path));
  const bool has_only_events = !runs.empty() && !(IsFolder(command.path) &&
                                                  PathExists(JoinPath(command.path, "checkpoint")));
  Json json = {{"kind", "events"}, {"path", command.path}};
  if (!has_only_events) {
    RUNNEL_ASSIGN_OR_RETURN(const Description description, Describe(command.path, command.tags));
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
