// The optional passes, which rewrite a lowered function for one set of argument shapes.

#pragma once

#include <span>
#include <string>

#include "runnel/core/framework/compiler_options.h"
#include "runnel/core/graph/graph.h"

namespace runnel {

struct KernelHost;

struct PassContext {
  // What the function is being planned for.
  std::span<const ValueInfo> arguments;
  const CompilerOptions& options;
  const KernelHost& host;
};

struct Pass {
  std::string_view name;
  // The new function may have nodes that nothing needs. Failures are thrown as StatusError.
  FunctionBody (*run)(const FunctionBody& function, const PassContext& context);
  // Whether it pays to run it once for all shapes too.
  bool suits_any_shape = false;
};

// How a session compiles. Thread-safe.
class Pipeline {
 public:
  // With no passes.
  Pipeline() = default;
  // Fails if the options name a pass that is not among `passes`.
  static StatusOr<Pipeline> Create(std::span<const Pass> passes, CompilerOptions options);

  const CompilerOptions& options() const { return options_; }

  // Inlines and lowers a pruned function.
  StatusOr<FunctionBody> Lower(FunctionBody function) const;
  // Runs the passes that suit any shape. The result is a lowered function still.
  StatusOr<FunctionBody> OptimizeForAnyShape(FunctionBody lowered, const KernelHost& host) const;
  // Runs the passes in order, and drops the nodes that they left dead.
  StatusOr<FunctionBody> Optimize(FunctionBody lowered, std::span<const ValueInfo> arguments,
                                  const KernelHost& host) const;

 private:
  void Dump(std::string_view pass, const FunctionBody& function) const;

  std::vector<Pass> passes_;
  CompilerOptions options_;
};

}  // namespace runnel
