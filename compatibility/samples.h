// The models whose files each release leaves behind. Old files are read with these too, so they
// must keep their variables and their features.

#pragma once

#include <string>
#include <vector>

#include "runnel/runnel.h"

namespace runnel::compatibility {

// It names its variables as the layers and the optimizer do, which a checkpoint depends on.
struct Network {
  Network();

  Scope scope = Scope::NewRootScope({.seed = 1});
  Output x;
  Output y;
  std::vector<Variable> weights;
  Operation step;
};

// For Network::x.
Tensor Batch();

// Numbers, categories and missing values, and the three classes of the column "kind".
trees::Table Rows();

// From release 2 on: seconds since 1970 in which -1 is missing, 300 categories, and the label "y",
// which is far from 0.
trees::Table Sales();

// What a model predicts for the first of those rows, less 10^9.
Tensor Margins(const trees::TreeModel& model);

// From release 2 on: an eager job with two optimizers, a Function's variable, a table and a random
// op.
class Job {
 public:
  Job();

  // Takes a step of each optimizer, and returns a vector that depends on all the state.
  Output Step(bool second_goes_first);

  const Scope scope = Scope::NewEagerScope({.seed = 2});

 private:
  const Variable weight_;
  const Output table_;
  const Function count_;
  training::Adam first_ = training::Adam({.learning_rate = 0.1});
  training::Adam second_ = training::Adam({.learning_rate = 0.1, .beta1 = 0.5});
  const nn::Dense dense_;
};

// Trains the models, and writes their files. The checkpoint "answers" holds what they give.
Status WriteSamples(const std::string& folder);

}  // namespace runnel::compatibility
