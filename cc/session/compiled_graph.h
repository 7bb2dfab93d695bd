// A whole graph, compiled as a function of its _Arg nodes.
//
//   const Output x = ops::Arg(s, DType::kFloat, 0);
//   const Output total = ops::Arg(s, DType::kResource, 1);
//   ops::AssignAddVariableOp(s, total, x);
//   ops::Retval(s, x * 2, 0);
//   RUNNEL_ASSIGN_OR_RETURN(const CompiledGraph f, CompiledGraph::Compile(s, {
//       Argument::Parameter(DType::kFloat, {3}), Argument::Variable(DType::kFloat, {3})}));

#pragma once

#include <span>
#include <string>
#include <vector>

#include "runnel/cc/session/callable.h"

namespace runnel {

namespace ops {

// The nodes _Arg and _Retval. The indices of each go from 0 with no gap.
Output Arg(const Scope& scope, DType dtype, int index, Location location = Location::current());
Operation Retval(const Scope& scope, const Input& value, int index,
                 Location location = Location::current());

// The nodes _Send, _HostSend and _Recv, which use the run's Rendezvous.
Operation Send(const Scope& scope, const Input& value, const std::string& name,
               Location location = Location::current());
Operation HostSend(const Scope& scope, const Input& value, const std::string& name,
                   Location location = Location::current());
Output Recv(const Scope& scope, DType dtype, const std::string& name,
            Location location = Location::current());

}  // namespace ops

namespace internal {
struct CompiledGraphState;
}

// What an _Arg node stands for.
struct Argument {
  enum class Kind : int { kConstant, kParameter, kVariable };

  // Fixed now, and folded into the graph.
  static Argument Constant(const Tensor& value) {
    return {Kind::kConstant, value.dtype(), value.shape(), value};
  }
  // Given to each run. The shape may be partly unknown.
  static Argument Parameter(DType dtype, const Shape& shape) {
    return {Kind::kParameter, dtype, shape};
  }
  // For an _Arg of DType::kResource. Each run is given the value that it holds at first.
  static Argument Variable(DType dtype, const Shape& shape) {
    return {Kind::kVariable, dtype, shape};
  }

  Kind kind = Kind::kParameter;
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  Tensor value = {};
};

struct VariableUpdate {
  // The index of its _Arg.
  int argument = 0;
  Tensor value = {};
};

struct CompiledResults {
  // By the indices of the _Retval nodes.
  std::vector<Tensor> values = {};
  // One for each of updated_arguments().
  std::vector<VariableUpdate> updates = {};
};

// As in SessionOptions.
struct CompileOptions {
  int threads = 0;
  bool use_plugins = true;
  CompilerOptions compiler = {};
};

// Copies refer to the same one. Thread-safe.
class CompiledGraph {
 public:
  // Keeps the results, every write to a variable and every op that acts on the outside, sends among
  // them, whether or not a result depends on it. The graph's variables must all be arguments.
  static StatusOr<CompiledGraph> Compile(const Scope& scope, const std::vector<Argument>& arguments,
                                         const CompileOptions& options = {});

  CompiledGraph(const CompiledGraph&) = default;
  CompiledGraph& operator=(const CompiledGraph&) = default;

  // The variables that a run may write, in order.
  const std::vector<int>& updated_arguments() const;

  // One input for each argument that is no constant, in order. They are not changed. For a
  // variable, a Tensor without a value leaves it uninitialized.
  StatusOr<CompiledResults> Run(std::span<const Tensor> inputs,
                                const CallControl& control = {}) const;

 private:
  explicit CompiledGraph(std::shared_ptr<const internal::CompiledGraphState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const internal::CompiledGraphState> state_;
};

}  // namespace runnel
