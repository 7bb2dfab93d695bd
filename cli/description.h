// What is in a model or a checkpoint.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel::cli {

struct Description {
  // "ONNX", "SavedModel", "GraphDef" or "checkpoint".
  std::string kind;
  std::string path;
  std::vector<std::string> tags = {};
  // A GraphDef has one with no key: its placeholders, and the nodes that it ends in.
  std::map<std::string, StoredSignature> signatures = {};
  // Each function counts once, however often it is called.
  std::map<std::string, int64_t> op_counts = {};
  std::map<std::string, SignatureEntry> variables = {};
  std::set<std::string> unsupported = {};

  // The rest is only for ONNX.
  std::string producer = {};
  std::map<std::string, int64_t> opsets = {};
  std::map<std::string, std::string> metadata = {};
  // For the inputs and outputs that name any of their dimensions, a name or "" for each.
  std::map<std::string, std::vector<std::string>> dim_names = {};
  struct Node {
    std::string op;
    std::string name;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
  };
  std::vector<Node> nodes = {};
};

// Checks what it reads: a checkpoint's checksums, and that a graph with nothing unsupported
// imports.
StatusOr<Description> Describe(const std::string& path, const std::vector<std::string>& tags);

StatusOr<Description> DescribeOnnx(const std::string& path);

// For a prefix, any of a checkpoint's files, a folder with a state file, or a SavedModel.
StatusOr<std::string> CheckpointPrefix(const std::string& path);

}  // namespace runnel::cli
