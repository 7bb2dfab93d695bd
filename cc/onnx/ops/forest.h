// Turns ONNX's trees into the inputs of RunnelTreeEnsemble, whose only test is whether a feature is
// within two bounds.

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

// These two are in the order of TreeEnsemble's numbers for them.
enum class NodeMode { kLeq, kLt, kGte, kGt, kEq, kNeq, kMember };
enum class Aggregate { kAverage, kSum, kMin, kMax };

// A root or a child is split i as i, or leaf i as ~i.
class Forest {
 public:
  struct Split {
    NodeMode mode;
    int64_t feature;
    double threshold;
    bool nan_is_true;
    int64_t if_true;
    int64_t if_false;
    std::vector<double> members = {};
  };

  // The features will be compared as `dtype`, float or double, which must hold the thresholds.
  Forest(DType dtype, int64_t splits, int64_t leaves);

  void AddTree(int64_t root) { roots_.push_back(root); }
  void SetSplit(int64_t index, Split split);
  void AddVote(int64_t leaf, int64_t target, double weight);

  // [rows, targets].
  Output Scores(const Scope& s, const Output& x, int64_t targets, Aggregate aggregate) const;

 private:
  struct Test {
    int64_t feature;
    double low;
    double high;
    int64_t inside;
    int64_t outside;
  };

  struct Vote {
    int64_t leaf;
    int64_t target;
    double weight;
  };

  // The first test of a binary search among sorted members. It adds the others.
  Test SearchOf(const Split& split, std::span<const double> members);
  Tensor Numbers(const Shape& shape, const std::vector<double>& values) const;

  DType dtype_;
  int64_t leaves_;
  Integers roots_;
  std::vector<Test> tests_;
  std::vector<Vote> votes_;
};

}  // namespace runnel::onnx
