// What is behind a Model, and the loader of each format.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runnel/cc/models/model.h"
#include "runnel/cc/models/signature_function.h"

namespace runnel::onnx {
struct StoredModel;
}

namespace runnel::internal {

class GraphBuilder;

struct LoadedModel {
  // Fills the last three members, once the session's variables have their values. The arguments are
  // as for ModelResources.
  Status AddFunctions(const SessionOptions& options, const VariableFacts& facts = {},
                      const std::shared_ptr<const onnx::StoredModel>& source = nullptr);

  Session session;
  std::map<std::string, Signature> signatures = {};
  // By the keys of the signature and of the input.
  std::map<std::pair<std::string, std::string>, Tensor> default_inputs = {};

  std::vector<Variable> variables = {};
  std::map<std::string, Function> functions = {};
  // That of the variables' eager Scope. Null on a grpc:// server.
  std::shared_ptr<GraphBuilder> builder = {};
};

// Errors name the file.
StatusOr<LoadedModel> LoadSavedModel(const std::string& folder, const LoadOptions& options);
StatusOr<LoadedModel> LoadGraphModel(const std::string& path, const LoadOptions& options);
StatusOr<LoadedModel> LoadOnnx(const std::string& path, const LoadOptions& options);

}  // namespace runnel::internal
