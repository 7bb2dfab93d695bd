// What is behind a Function.

#pragma once

#include <atomic>
#include <mutex>

#include "runnel/cc/eager/function.h"
#include "runnel/cc/eager/function_variables.h"
#include "runnel/core/base/function_ref.h"
#include "runnel/core/runtime/compiled_function.h"
#include "runnel/core/runtime/shape_cache.h"

namespace runnel::internal {

struct Trace : ShapeCache::Entry {
  // What it was traced for.
  std::shared_ptr<GraphBuilder> eager;
  std::vector<ValueInfo> inputs;

  // Its arguments are the inputs, and then the captured values.
  FunctionBody body;
  std::vector<Output> captured;
  std::unique_ptr<CompiledFunction> compiled;

  // The body with only the inputs as arguments. `bind` adds what stands for a captured value.
  StatusOr<FunctionBody> Bind(FunctionRef<StatusOr<Endpoint>(Graph&, const Output&)> bind) const;
};

class FunctionState {
 public:
  using Outputs = std::vector<Output>;

  FunctionState(Function::Body body, FunctionOptions options);
  static FunctionState& Of(const Function& function) { return *function.state_; }

  const FunctionOptions& options() const { return options_; }

  // The scope is eager. With no `inputs`, the options must declare them.
  StatusOr<std::shared_ptr<const Trace>> TraceFor(const Scope& scope, const Outputs* inputs);

  Outputs Call(const Scope& scope, std::span<const Input> inputs);

 private:
  Status Convert(const Scope& scope, std::span<const Input> inputs, Outputs& values) const;
  Outputs RunBody(ScopeState state, const Outputs& inputs,
                  std::vector<GraphBuilder::Capture> known);
  StatusOr<std::shared_ptr<const Trace>> NewTrace(const Scope& scope, const Outputs* inputs);
  StatusOr<Outputs> CallEagerly(const Scope& scope, Outputs inputs);

  const Function::Body body_;
  const FunctionOptions options_;
  const std::shared_ptr<FunctionResources> resources_ = std::make_shared<FunctionResources>();
  ShapeCache traces_;
  // Held while the body is traced, since the first trace creates the variables for all.
  std::mutex tracing_mutex_;
  // How many results the body gave last, if it has run.
  std::atomic<int64_t> num_results_ = -1;
  // Whether the body has called an optimizer.
  std::atomic<bool> takes_steps_ = false;
};

}  // namespace runnel::internal
