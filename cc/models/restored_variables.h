// Makes sure that the variables of a model that is being loaded have their values.

#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "runnel/cc/models/saved_model.h"
#include "runnel/core/graph/graph.h"
#include "runnel/core/runtime/variable_resource.h"

namespace runnel::internal {

class RestoredVariables {
 public:
  static StatusOr<RestoredVariables> Of(const Session& session,
                                        const std::shared_ptr<Graph>& graph);

  // A Keras 3 layer in a tf.Module is saved with two nodes for each variable: the restore op fills
  // one, and the signatures read the other. Which object each node is tells where its value is.
  Status FillFromObjects(const std::string& checkpoint, const std::map<std::string, int>& objects);

  // The same in place of the restore op, for only the variables that are named. Returns whether
  // that was enough: there is no other kind of resource, and the checkpoint had them all.
  StatusOr<bool> FillOnly(const std::set<std::string>& names, const std::string& checkpoint,
                          const std::map<std::string, int>& objects);
  // Fails if the signature would use a variable that has no value, and names them all.
  Status CheckReady(const Signature& signature, const std::string& checkpoint);

  // Frees those that no checked signature needs, such as Keras 3's second copy of every weight.
  void ReleaseUnused() const;

 private:
  struct Entry {
    const Node* node;
    std::shared_ptr<VariableResource> variable;
    bool is_used = false;
  };

  std::shared_ptr<Graph> graph_;
  // By the name of the VarHandleOp.
  std::map<std::string, Entry> entries_;
};

// The names of the VarHandleOps of a function.
std::set<std::string> VariablesOf(const FunctionBody& function);

// The part of a graph that a signature needs, with its inputs and outputs in the order of their
// keys.
StatusOr<FunctionBody> ExtractSignature(const std::shared_ptr<const Graph>& graph,
                                        const Signature& signature);

}  // namespace runnel::internal
