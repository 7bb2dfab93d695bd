// Writes functions into a GraphDef. This is the only serializer of graphs; see dialect.h.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runnel/core/graph/graph.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/io/graph_def/dialect.h"
#include "runnel/core/proto/graph.pb.h"

namespace runnel {

// Gives out names that TensorFlow accepts, each once.
class NameClaimer {
 public:
  std::string Claim(std::string_view wanted);

 private:
  std::map<std::string, int> taken_;
};

class GraphWriter {
 public:
  explicit GraphWriter(proto::GraphDef& graph, Dialect dialect = Dialect::kTensorFlow);

  // The names of the values that a function's arguments and results became.
  struct Written {
    std::vector<std::string> arguments;
    std::vector<std::string> results;
  };

  // Adds the nodes, with a placeholder for each argument. Each result comes after all the
  // function's effects. The two lists give the names that the arguments and the results should
  // have.
  StatusOr<Written> Add(const FunctionBody& function,
                        const std::vector<std::string>& argument_names,
                        const std::vector<std::string>& result_names);

  // Adds the nodes to be looked at, not run: with the shapes of their outputs, with no edges to
  // order their effects, and without the values of large constants.
  Status AddAsItIs(const std::shared_ptr<const Graph>& graph);

  // Adds a function to the library, once, and then those that it calls. Returns its name there.
  StatusOr<std::string> AddToLibrary(const FunctionPtr& function);

  // Adds one node, and returns the name that it got.
  StatusOr<std::string> AddNode(std::string_view name, std::string_view op,
                                const std::vector<std::string>& inputs, const Attrs& attrs);
  StatusOr<std::string> AddConstant(std::string_view name, const Tensor& value);

  // The node of each variable that the functions use, by the variable's name.
  const std::map<std::string, std::string>& variables() const { return variables_; }

 private:
  class BodyWriter;

  proto::GraphDef& graph_;
  const Dialect dialect_;
  NameClaimer names_;
  std::map<FunctionPtr, std::string> functions_;
  std::map<std::string, std::string> variables_;
  // The handles so far, by the container and the name of their resources.
  std::map<std::pair<std::string, std::string>, std::string> resources_;
};

// A verbatim GraphDef whose library starts with the function. ParseFunction is the way back.
StatusOr<std::string> SerializeFunction(const FunctionBody& function);

}  // namespace runnel
