// A convolutional network that tells ten kinds of clothes apart, and the graph that trains it.

#pragma once

#include "runnel/runnel.h"

namespace examples {

// The parts of the graph that a program feeds, fetches or runs.
struct Classifier {
  runnel::Output images;
  runnel::Output labels;
  runnel::Output logits;
  runnel::Output loss;
  runnel::Output correct;
  runnel::Operation train;
};

runnel::training::Adam NewAdam();

Classifier BuildClassifier(const runnel::Scope& s, runnel::training::Optimizer& optimizer);

runnel::StatusOr<double> Accuracy(const runnel::Session& session, const Classifier& model,
                                  const runnel::data::Dataset& batches);

}  // namespace examples
