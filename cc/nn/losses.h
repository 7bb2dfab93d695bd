// Shapes must agree: nothing is broadcast, because targets of [n] against predictions of [n, 1]
// would then give a wrong loss in silence.
//
// An example is a row along the last dimension, so [batch, steps, classes] has [batch, steps] of
// them. In a vector of predictions or of binary logits, each element is one.

#pragma once

#include <optional>

#include "runnel/cc/graph/scope.h"

namespace runnel::nn {

// What becomes of the examples' weighted losses. Ignored examples never count, and a mean of
// nothing but those is 0.
enum class Reduction {
  // Their sum divided by their number, as in Keras.
  kMean,
  // Their sum divided by that of the weights, as in PyTorch with class weights.
  kWeightedMean,
  kSum,
  // A loss for each example.
  kNone,
};

struct LossOptions {
  // A factor for each example. It may have only the leading dimensions, such as [batch].
  Input weights = Output();
  Reduction reduction = Reduction::kMean;
};

Output MeanSquaredError(const Scope& s, const Output& predictions, const Input& targets,
                        const LossOptions& options = {}, Location location = Location::current());
Output MeanAbsoluteError(const Scope& s, const Output& predictions, const Input& targets,
                         const LossOptions& options = {}, Location location = Location::current());
// Half the square of an error up to `delta`, and linear beyond.
Output HuberLoss(const Scope& s, const Output& predictions, const Input& targets, double delta = 1,
                 const LossOptions& options = {}, Location location = Location::current());

struct CrossEntropyOptions {
  // As in LossOptions.
  Input weights = Output();
  // A factor for each class, which weighs the examples of that class. An example whose target is a
  // mixture of classes gets that mixture of factors. Binary classes are 0 and 1.
  Input class_weights = Output();
  // For SparseCrossEntropy: a label, such as that of padding, whose examples are left out.
  std::optional<int64_t> ignore_label = {};
  // The share of each target that is spread evenly over all classes.
  double label_smoothing = 0;
  Reduction reduction = Reduction::kMean;
};

// A probability for each logit.
Output BinaryCrossEntropy(const Scope& s, const Output& logits, const Input& targets,
                          const CrossEntropyOptions& options = {},
                          Location location = Location::current());
// A distribution over the last dimension.
Output CrossEntropy(const Scope& s, const Output& logits, const Input& targets,
                    const CrossEntropyOptions& options = {},
                    Location location = Location::current());
// An integer for each row of logits.
Output SparseCrossEntropy(const Scope& s, const Output& logits, const Input& labels,
                          const CrossEntropyOptions& options = {},
                          Location location = Location::current());

struct CtcOptions {
  // How many steps of each example's logits count. By default, all.
  Input logit_lengths = Output();
  // How many of its labels count. By default, those before the blanks that pad them.
  Input label_lengths = Output();
  int64_t blank = 0;
  // An example with too few steps for its labels has an infinite loss, or with this, a loss of 0.
  // Either way, its gradient is zeros.
  bool zero_infinity = false;
  // As in LossOptions.
  Input weights = Output();
  Reduction reduction = Reduction::kMean;
};

// Graves et al., "Connectionist Temporal Classification": the negative log-likelihood of integer
// labels [batch, labels], over all their alignments with logits [batch, steps, classes].
Output CtcLoss(const Scope& s, const Output& logits, const Input& labels,
               const CtcOptions& options = {}, Location location = Location::current());

}  // namespace runnel::nn
