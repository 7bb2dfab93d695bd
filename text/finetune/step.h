// The graph of a training step, whose gradient is added up over the pieces of a batch.

#pragma once

#include <vector>

#include "runnel/cc/session/session.h"
#include "runnel/text/finetune/batches.h"
#include "runnel/text/models/transformer.h"
#include "runnel/training/optimizers/optimizer.h"

namespace runnel::text::internal {

class TrainingStep {
 public:
  // `head` gives the logits. No piece will have more than `most_tokens`.
  TrainingStep(const Scope& s, const Transformer& model, const nn::Layer& head,
               const std::vector<Variable>& variables, training::Optimizer& optimizer,
               int64_t most_tokens);

  // Computes the loss and its gradient. A run of update() must follow.
  Status Accumulate(const Session& session, const std::vector<Piece>& pieces) const;

  // The mean over the batch's scored tokens. Fetch it with update().
  const Output& loss() const { return loss_; }
  const Operation& update() const { return update_; }

 private:
  Output ids_;
  Output labels_;
  // Each scored token's share of the loss.
  Output share_;
  Operation accumulate_;
  Output loss_;
  Operation update_;
};

}  // namespace runnel::text::internal
