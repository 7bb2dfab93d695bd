// What is the same in every run. In
//
//   MatMul(x, Mul(Read(w), Rsqrt(Read(v))))
//
// all but x and the MatMul is invariant. The Mul is kept, and what it comes from is only hoisted.

#pragma once

#include "runnel/compiler/analysis/uses.h"

namespace runnel::passes {

// Finds the values that come only from constants, and from variables that the function does not
// write, and which of them are worth keeping from one run to the next.
class Invariance {
 public:
  explicit Invariance(const Uses& uses);

  bool IsInvariant(const Node& node) const { return depths_[node.id] > 0; }
  // Whether its outputs are kept.
  bool IsKept(const Node& node) const { return is_kept_[node.id]; }
  // Whether it is kept, or serves to compute one that is.
  bool IsHoisted(const Node& node) const { return is_hoisted_[node.id]; }

 private:
  // The length of the longest path from a constant, that included. 0 for a node that varies.
  std::vector<int> depths_;
  std::vector<bool> is_kept_;
  std::vector<bool> is_hoisted_;
};

}  // namespace runnel::passes
