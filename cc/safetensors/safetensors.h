// Saves and loads tensors, and the weights of any model, as safetensors files.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runnel/cc/session/session.h"

namespace runnel::nn {

// `path` is a file, the ".json" index of shards, or a folder with a model.safetensors or its index.
// The tensors are mapped, so their file must not be overwritten in place while they live. Floats of
// 8 bits become float. A shard may be a link into one of the `readable_folders`.
StatusOr<std::map<std::string, Tensor>> ReadSafetensors(
    const std::string& path, const std::vector<std::string>& readable_folders = {});

// Replaces the file in one step.
Status WriteSafetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                        const std::map<std::string, std::string>& metadata = {});

// A variable's name in the file, or "" to leave the variable out. By default, its own.
using Rename = std::function<std::string(const std::string& name)>;

struct SaveWeightsOptions {
  Rename rename = {};
  std::map<std::string, std::string> metadata = {};
};

struct LoadWeightsOptions {
  Rename rename = {};
  // Whether a variable may be missing from the file, and a tensor have no variable. At least one
  // must match.
  bool partial = false;
  std::vector<std::string> readable_folders = {};
};

// For an eager Scope, or a graph's Session. A layer has its variables() once it has been called.
Status SaveWeights(const Scope& scope, const std::vector<Variable>& variables,
                   const std::string& path, const SaveWeightsOptions& options = {});
Status SaveWeights(const Session& session, const std::vector<Variable>& variables,
                   const std::string& path, const SaveWeightsOptions& options = {});

// Sets the variables to copies of the tensors, or fails and changes none. Shapes must be equal.
// One floating-point type is converted to another. `path` is as for ReadSafetensors.
Status LoadWeights(const Scope& scope, const std::vector<Variable>& variables,
                   const std::string& path, const LoadWeightsOptions& options = {});
Status LoadWeights(const Session& session, const std::vector<Variable>& variables,
                   const std::string& path, const LoadWeightsOptions& options = {});

}  // namespace runnel::nn
