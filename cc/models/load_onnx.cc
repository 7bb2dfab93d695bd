// Loads an ONNX file as a model with one signature.

#include <random>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/models/loaded_model.h"
#include "runnel/cc/onnx/import.h"
#include "runnel/cc/onnx/node.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/dependencies.h"
#include "runnel/core/io/onnx/reader.h"

namespace runnel::internal {
namespace {

StatusOr<LoadedModel> Build(const std::shared_ptr<const onnx::StoredModel>& stored,
                            const LoadOptions& options) {
  // As for a SavedModel, one that samples with no seed draws other numbers each time it is loaded.
  const Scope scope = Scope::NewRootScope({.seed = std::random_device()()});
  RUNNEL_ASSIGN_OR_RETURN(
      const onnx::ImportedModel imported,
      onnx::ImportModel(scope, *stored, {options.inputs, options.outputs, options.trainable}));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(scope, options.session));
  std::vector<const Node*> handles;
  handles.reserve(imported.variables.size());
  for (const Output& handle : imported.variables) handles.push_back(GraphAccess::NodeOf(handle));
  RUNNEL_RETURN_IF_ERROR(SessionAccess::StoreOf(session).Assign(handles, imported.initial_values));
  LoadedModel model = {session, {{kDefaultSignature, {imported.inputs, imported.outputs}}}};
  RUNNEL_RETURN_IF_ERROR(model.AddFunctions(options.session, {}, stored));
  return model;
}

}  // namespace

StatusOr<LoadedModel> LoadOnnx(const std::string& path, const LoadOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(onnx::StoredModel stored,
                          onnx::ReadModel(path, options.session.readable_folders));
  StatusOr<LoadedModel> model =
      Build(std::make_shared<const onnx::StoredModel>(std::move(stored)), options);
  if (model.ok()) return model;
  return model.status().WithContext(path);
}

}  // namespace runnel::internal

namespace runnel {

StatusOr<std::vector<OnnxNodeInfo>> ListOnnxNodes(const std::string& path) {
  return CatchExceptions([&]() -> StatusOr<std::vector<OnnxNodeInfo>> {
    RUNNEL_ASSIGN_OR_RETURN(const onnx::StoredModel model, onnx::ReadModel(path));
    const auto needed = NeededNodes(model.graph, NamesOf(model.graph.outputs));
    RUNNEL_RETURN_IF_ERROR(needed.status().WithContext(path));
    std::vector<OnnxNodeInfo> nodes;
    for (const onnx::StoredNode* node : *needed) {
      nodes.push_back(
          {onnx::QualifiedName(node->domain, node->op), node->name, node->inputs, node->outputs});
    }
    return nodes;
  });
}

}  // namespace runnel
