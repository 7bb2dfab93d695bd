// Exports a Function, or a part of a session's graph, as an ONNX file.

#include "runnel/cc/models/export_onnx.h"

#include "runnel/cc/onnx/export/exporter.h"
#include "runnel/core/io/onnx/writer.h"

namespace runnel {
namespace {

Status Write(const StatusOr<ModelToSave>& model, const std::string& path,
             const OnnxExportOptions& options) {
  RUNNEL_RETURN_IF_ERROR(model.status());
  RUNNEL_ASSIGN_OR_RETURN(const onnx::StoredModel stored, internal::OnnxModelOf(*model, options));
  return onnx::WriteModel(path, stored);
}

}  // namespace

StatusOr<onnx::StoredModel> internal::OnnxModelOf(const ModelToSave& model,
                                                  const OnnxExportOptions& options) {
  const NamedFunction& function = model.signatures.at(kDefaultSignature);
  onnx::ExportRequest request = {.function = function.body,
                                 .inputs = function.inputs,
                                 .outputs = function.outputs,
                                 .opset = options.opset,
                                 .metadata = options.metadata};
  for (const auto& [handle, value, is_trainable] : model.variables)
    request.variables[ResourceName(*handle)] = {value, is_trainable};
  return onnx::ExportModel(request);
}

Status ExportOnnx(const Scope& scope, const Function& function, const std::string& path,
                  const OnnxExportOptions& options) {
  return Write(internal::ModelOf(scope, {{kDefaultSignature, function}}), path, options);
}

Status ExportOnnx(const Session& session, const Signature& signature, const std::string& path,
                  const OnnxExportOptions& options) {
  return Write(internal::ModelOf(session, signature), path, options);
}

}  // namespace runnel
