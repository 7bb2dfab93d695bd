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

// To the type that `input` takes, unless that would change an integer or make a number infinite.
StatusOr<Tensor> ConvertInput(const std::string& name, const Tensor& given, const Output& input);

SessionOptions SessionOptionsOf(const Command& command);

// The paths of the folders in `folder`, in the order of their names. There is at least one.
StatusOr<std::vector<std::string>> ListRequests(const std::string& folder);
StatusOr<Tensors> ReadRequest(const std::string& folder);

// The one that --input gives, or those of --requests.
StatusOr<std::vector<Tensors>> ReadRequests(const Command& command);

// The inputs go through ConvertInput.
StatusOr<ModelCall> LoadModel(const Command& command, const std::vector<Tensors>& requests);

}  // namespace runnel::cli
