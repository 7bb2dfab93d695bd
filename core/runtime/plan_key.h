// What a plan is made for.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// The shapes of a call's arguments, and the values of those that decide shapes, if they are small.
// It only views what it is given.
class PlanKey {
 public:
  // `deciding` lists indices of arguments, in order.
  PlanKey(std::span<const Tensor> arguments, std::span<const int> deciding);
  explicit PlanKey(std::span<const Shape> shapes);

  uint64_t hash() const { return hash_; }
  // What a plan for this key may assume of the function's arguments.
  StatusOr<std::vector<ValueInfo>> Describe(const FunctionBody& function) const;
  // Whether that is `described`.
  bool Matches(std::span<const ValueInfo> described) const;

 private:
  const Shape& ShapeOf(size_t i) const {
    return shapes_.empty() ? arguments_[i].shape() : shapes_[i];
  }
  // Null unless it is part of the key.
  const Tensor* ValueOf(size_t i) const;

  std::span<const Tensor> arguments_;
  std::span<const int> deciding_;
  std::span<const Shape> shapes_;
  uint64_t hash_;
};

}  // namespace runnel
