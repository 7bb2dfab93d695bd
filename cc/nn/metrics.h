// A metric is a total and a count, so that batches of any sizes add up to the figure for them all.

#pragma once

#include "runnel/cc/graph/scope.h"
#include "runnel/cc/variables/variable.h"

namespace runnel::nn {

// Two double scalars.
struct Score {
  Output total;
  Output count;

  // Their ratio as a float, or 0 if the count is.
  Output Mean(const Scope& s) const;
};

// Of all the elements, such as each example's error.
Score MeanOf(const Scope& s, const Input& values, Location location = Location::current());

// Whether the label is among the `k` largest of its row of logits. Of equal ones, the first counts.
Score Accuracy(const Scope& s, const Output& logits, const Input& labels, int k = 1,
               Location location = Location::current());

// For these, a positive logit predicts true, and a target is true unless it is zero.
Score BinaryAccuracy(const Scope& s, const Output& logits, const Input& targets,
                     Location location = Location::current());
Score Precision(const Scope& s, const Output& logits, const Input& targets,
                Location location = Location::current());
Score Recall(const Scope& s, const Output& logits, const Input& targets,
             Location location = Location::current());

// Adds up scores, in a local variable.
class RunningScore {
 public:
  explicit RunningScore(const Scope& scope, Location location = Location::current());

  Operation Add(const Scope& s, const Score& score, Location location = Location::current()) const;
  Operation Reset(const Scope& s, Location location = Location::current()) const;
  Output Mean(const Scope& s) const;

 private:
  Variable sums_;
};

}  // namespace runnel::nn
