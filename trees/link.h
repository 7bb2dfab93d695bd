// How the sum of a model's trees becomes its prediction.

#pragma once

namespace runnel::trees {

// It is named for the function that gives the prediction. Models store these numbers.
enum class Link {
  // A regression predicts its logit. A classifier's probabilities are the softmax of its logits.
  kIdentity = 0,
  kExp = 1,
  // A classifier with this has a logit for each class, and probabilities that need not sum to 1.
  kSigmoid = 2,
};

}  // namespace runnel::trees
