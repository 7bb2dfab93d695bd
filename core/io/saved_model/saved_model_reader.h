// Reads a SavedModel's folder: saved_model.pb or .pbtxt, with variables/ and assets/ beside it.

#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "runnel/core/io/graph_def/source_graph.h"

namespace runnel {

struct SignatureEntry {
  // Of the value in the graph.
  std::string name;
  // As the file declares them; the dtype may be kInvalid.
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  // For an input that may be left out.
  Tensor default_value = {};
};

// A sparse entry KEY stands as KEY/indices, KEY/values and KEY/dense_shape, and the parts of any
// other composite as KEY/0, KEY/1 and so on.
struct StoredSignature {
  std::map<std::string, SignatureEntry> inputs;
  std::map<std::string, SignatureEntry> outputs;
};

struct StoredModel {
  // The file that holds the graph.
  std::string path;
  std::vector<std::string> tags;
  std::map<std::string, StoredSignature> signatures;
  // What the signatures and the targets need, with what the two ops do for that. The paths of the
  // checkpoint and of the assets are constants in it.
  SourceModule module;
  // Nodes to run once, in this order. Each is empty if there is none.
  std::string restore_op;
  std::string init_op;
  std::string checkpoint;
  // For each node that a function captures, the number of the object that it is.
  std::map<std::string, int> objects;
  // The nodes of variables that the model says are not to be trained.
  std::set<std::string> frozen;
  // By node, the names that variables had in the program that saved them, where that is clear.
  // Keras 3 adds a number to the name of each node.
  std::map<std::string, std::string> variable_names;
  // The names of the files in assets/ that the graph is given.
  std::vector<std::string> assets;
  // While it lives, no export replaces the model, so the checkpoint stays that of the graph.
  std::shared_ptr<void> lock;
};

struct ModelChoice {
  // Those of the graph to read. With none: the only graph, or else the one tagged "serve".
  std::vector<std::string> tags = {};
  // With none, all.
  std::vector<std::string> signatures = {};
  // Further nodes to read.
  std::vector<std::string> targets = {};
  // As in LoadOptions. With either, one signature is read, and is cut there.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
};

// Whether the path is a SavedModel's folder, or its saved_model.pb or .pbtxt.
bool IsSavedModel(const std::string& path);

// Errors name the file.
StatusOr<StoredModel> ReadSavedModel(const std::string& path, const ModelChoice& choice);

// The value that an object-based checkpoint has for each of those objects that is a variable.
StatusOr<std::map<int, Tensor>> ReadObjectValues(const std::string& checkpoint,
                                                 const std::vector<int>& objects);

}  // namespace runnel
