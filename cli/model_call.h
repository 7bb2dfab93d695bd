// A model of any format, with the inputs that the command gives it, ready to run.

#pragma once

#include <functional>
#include <map>
#include <string>

#include "cli/command.h"
#include "runnel/cc/session/session.h"

namespace runnel::cli {

using Tensors = std::map<std::string, Tensor>;
// Runs each request in turn, and gives the outputs of the last. The profile may be null.
using ModelCall = std::function<StatusOr<Tensors>(std::vector<StepProfile>* profile)>;

// The one that --input gives, or those of --requests.
StatusOr<std::vector<Tensors>> ReadRequests(const Command& command);

// An input of another type than the model takes is converted, unless that would change an integer
// or make a number infinite.
StatusOr<ModelCall> LoadModel(const Command& command, const std::vector<Tensors>& requests);

}  // namespace runnel::cli
