// Runs one op outside any graph.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runnel/core/runtime/executor.h"

namespace runnel {

// One op, made ready to run by itself on inputs of certain types and shapes. Thread-safe.
class EagerOp {
 public:
  // Fails if the inputs do not suit the op. Their values are not kept.
  static StatusOr<std::shared_ptr<const EagerOp>> Prepare(NodeDef def,
                                                          std::span<const Tensor> inputs,
                                                          const KernelHost& host);

  EagerOp(NodeDef def, const KernelHost& host);

  const std::shared_ptr<const NodeDef>& def() const { return def_; }
  const std::vector<DType>& input_dtypes() const { return input_dtypes_; }
  int num_outputs() const { return num_outputs_; }
  bool Fits(std::span<const Tensor> inputs) const;

  // No output is borrowed.
  Status Run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const;

 private:
  Status RunKernel(std::span<const Tensor> inputs, std::span<Tensor> outputs) const;

  const std::shared_ptr<const NodeDef> def_;
  const KernelHost& host_;
  std::vector<DType> input_dtypes_;
  std::vector<Shape> input_shapes_;
  std::vector<int> input_slots_;
  int num_outputs_ = 0;
  bool makes_resource_ = false;
  mutable DynamicStep step_;
  // Set instead for an op that the compiler replaces with others.
  std::optional<Executor> lowered_;
};

}  // namespace runnel
