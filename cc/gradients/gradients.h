// Reverse-mode differentiation. In a graph, it adds ops. Under an eager Scope, it runs them, and
// goes by what a GradientTape has recorded. Gradients are made of ordinary ops, so they have
// gradients too.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/cc/variables/variable.h"

namespace runnel {

namespace internal {
class Tape;
}

struct GradientOptions {
  // The gradient that flows into each of `ys`, with its shape. Ones if empty.
  std::vector<Output> upstream = {};
};

struct GradientAndVariable {
  // If it is empty, the loss does not depend on the variable.
  Output gradient;
  Variable variable;
  // If set, `gradient` has only these rows of the variable's, each once, and the others are zero.
  // That is so for a variable of which only rows were gathered. To add such gradients up, use a
  // training::GradientAccumulator: `+` fails unless their rows are the same.
  Output rows = {};
};

// The gradient of the sum of `ys` with respect to each of `xs`, which are Outputs or Variables. The
// result is empty() for one that no floating-point path leads from. An op on the way that has no
// gradient is an error that names it. Under an eager Scope, it uses the thread's newest tape.
std::vector<Output> Gradients(const Scope& scope, const std::vector<Output>& ys,
                              const InputList& xs, const GradientOptions& options = {},
                              Location location = Location::current());

// The same, as an optimizer takes it: for `variables`, or for the trainable ones that were used.
// Those of frozen layers get no gradient.
std::vector<GradientAndVariable> VariableGradients(
    const Scope& scope, const Output& loss,
    const std::optional<std::vector<Variable>>& variables = {},
    Location location = Location::current());

struct TapeOptions {
  // If false, taking a gradient ends the recording and frees it. If true, the tape goes on, through
  // the ops of its own gradients too.
  bool persistent = false;
};

// Records the eager ops of this thread while it lives. Any value or variable that they use can be
// differentiated by. Tapes nest, and an outer one records the gradients of an inner one. In a
// graph, which is its own record, it only offers the same calls.
class GradientTape {
 public:
  explicit GradientTape(const Scope& scope, const TapeOptions& options = {});
  // On the thread that made it.
  ~GradientTape();

  std::vector<Output> Gradients(const std::vector<Output>& ys, const InputList& xs,
                                const GradientOptions& options = {},
                                Location location = Location::current()) const;
  // As VariableGradients.
  std::vector<GradientAndVariable> Gradients(const Output& loss,
                                             Location location = Location::current()) const;

 private:
  Scope scope_;
  std::unique_ptr<internal::Tape> tape_;
};

}  // namespace runnel
