// What is in an ONNX file.

#include <algorithm>

#include "cli/description.h"
#include "runnel/cc/onnx/import.h"
#include "runnel/cc/onnx/survey.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/dependencies.h"
#include "runnel/core/io/onnx/reader.h"

namespace runnel::cli {
namespace {

DType DTypeOf(onnx::ElementType type) {
  const StatusOr<onnx::ElementTraits> traits = onnx::TraitsOfElement(type);
  return traits.ok() ? traits->dtype : DType::kInvalid;
}

void AddDeclared(const onnx::NamedValue& value, std::map<std::string, SignatureEntry>& entries,
                 Description& description) {
  const auto& [name, type] = value;
  entries[name] = type.containers.empty() ? SignatureEntry{name, DTypeOf(type.element), type.shape}
                                          : SignatureEntry{name, DType::kVariant, {}};
  if (!std::ranges::all_of(type.dim_names, &std::string::empty))
    description.dim_names[name] = type.dim_names;
}

// Some of what is unsupported shows only now. So do the types of outputs that the file leaves open.
Status TryImport(const onnx::StoredModel& model, Description& description) {
  const StatusOr<onnx::ImportedModel> imported = ImportModel(Scope::NewRootScope(), model);
  if (imported.status().code() == StatusCode::kUnimplemented) {
    description.unsupported.emplace(imported.status().message());
    return OkStatus();
  }
  RUNNEL_RETURN_IF_ERROR(imported.status());
  for (const auto& [name, output] : imported->outputs) {
    SignatureEntry& entry = description.signatures.begin()->second.outputs[name];
    if (entry.dtype != output.dtype() || !entry.shape.has_rank())
      entry = {name, output.dtype(), output.shape()};
  }
  return OkStatus();
}

Status AddOps(const onnx::StoredModel& model, Description& description) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const onnx::StoredNode*> nodes,
                          NeededNodes(model.graph, NamesOf(model.graph.outputs)));
  for (const onnx::StoredNode* node : nodes)
    description.nodes.push_back({node->op, node->name, node->inputs, node->outputs});
  RUNNEL_ASSIGN_OR_RETURN(const onnx::Survey survey, SurveyNodes(model, nodes));
  description.op_counts = survey.op_counts;
  description.unsupported = survey.unsupported;
  return survey.unsupported.empty() ? TryImport(model, description) : OkStatus();
}

}  // namespace

StatusOr<Description> DescribeOnnx(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const onnx::StoredModel model, onnx::ReadModel(path));
  Description description = {.kind = "ONNX", .path = path, .producer = model.producer_name};
  if (!model.producer_version.empty()) description.producer += " " + model.producer_version;
  for (const auto& [domain, version] : model.opsets)
    description.opsets[domain.empty() ? "ai.onnx" : domain] = version;
  description.metadata.insert(model.metadata.begin(), model.metadata.end());
  for (const onnx::StoredTensor& weight : model.graph.initializers)
    description.variables[weight.name] = {weight.name, DTypeOf(weight.type), weight.shape};
  StoredSignature& signature = description.signatures["serving_default"];
  for (const onnx::NamedValue& input : model.graph.inputs) {
    if (!description.variables.contains(input.name))
      AddDeclared(input, signature.inputs, description);
  }
  for (const onnx::NamedValue& output : model.graph.outputs)
    AddDeclared(output, signature.outputs, description);
  RUNNEL_RETURN_IF_ERROR(AddOps(model, description).WithContext(path));
  return description;
}

}  // namespace runnel::cli
