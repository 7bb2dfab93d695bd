// A model of either kind, with the inputs that the command gives it, ready to run.

#pragma once

#include <functional>
#include <map>
#include <string>

#include "cli/command.h"
#include "runnel/cc/session/session.h"

namespace runnel::cli {

using Tensors = std::map<std::string, Tensor>;
// The profile may be null.
using ModelCall = std::function<StatusOr<Tensors>(std::vector<StepProfile>* profile)>;

StatusOr<Tensors> ReadInputs(const Command& command);

// An input of another type than the model takes is converted, unless that would change an integer
// or make a number infinite.
StatusOr<ModelCall> LoadModel(const Command& command, const Tensors& inputs);

}  // namespace runnel::cli
