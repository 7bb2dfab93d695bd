// Traces eager code into a graph, and runs that compiled.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel {

namespace internal {
class FunctionState;
}

struct InputSpec {
  std::string name;
  DType dtype = DType::kFloat;
  Shape shape = Shape::UnknownRank();
};

struct FunctionOptions {
  // If given, one trace serves all inputs that fit these, and others are refused. Exporting needs
  // them.
  std::optional<std::vector<InputSpec>> inputs = {};
  // The names of the results in an exported signature; by default "output_0" and so on.
  std::vector<std::string> outputs = {};
};

// Runs eager code as an optimized plan. The first call with each combination of input types and
// shapes traces `body` into a graph, and later ones only run that.
//
//   const Function step([&](const Scope& s, const std::vector<Output>& in) {
//     const Output loss = nn::MeanSquaredError(s, model(s, in[0]), in[1]);
//     adam.Minimize(s, loss);
//     return std::vector{loss};
//   });
//   const Output loss = step(s, {x, y})[0];
//
// Every read and write of a variable or a table, and every random draw, happens on each call,
// whichever Scope the body gives it. It may use eager values and variables from outside. Variables
// and tables that it creates are initialized once, and later traces get the same ones.
// Copies share their traces. Thread-safe.
class Function {
 public:
  using Body = std::function<std::vector<Output>(const Scope&, const std::vector<Output>& inputs)>;

  explicit Function(Body body, const FunctionOptions& options = {});
  Function(const Function&) = default;
  Function& operator=(const Function&) = default;

  // Under a GradientTape, the traced ops run one by one, so that it sees them. In a graph, the body
  // is traced again into one node. After an error, each result carries it, and there is at least
  // one.
  std::vector<Output> operator()(const Scope& scope, const InputList& inputs = {},
                                 Location location = Location::current()) const;

 private:
  friend class internal::FunctionState;
  std::shared_ptr<internal::FunctionState> state_;
};

}  // namespace runnel
