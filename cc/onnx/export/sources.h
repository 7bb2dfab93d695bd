// Writes the calls of loaded ONNX models back as the nodes that they came from.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runnel/cc/onnx/export/renamer.h"
#include "runnel/cc/onnx/export/value_names.h"
#include "runnel/cc/onnx/origin.h"

namespace runnel::onnx {

// Null unless the node calls a loaded model.
const OnnxOrigin* OriginOf(const Node& node);

class Sources {
 public:
  Sources(StoredModel& written, ValueNames& names) : written_(written), names_(names) {}

  // Takes over the model's opsets, functions and metadata, and reserves its names. It comes before
  // any value is named.
  Status Admit(const StoredModel& source);

  // Adds the nodes of one call, and gives the names of its results. An argument with an empty name
  // is something of the importer's own.
  std::vector<std::string> AddCall(const OnnxOrigin& origin,
                                   const std::vector<std::string>& arguments);

  // What a model declares of the value that now has this name, or null.
  const ValueType* TypeOf(const std::string& name) const;
  // Whether it is a weight that its model lets a caller override.
  bool IsOptionalInput(const std::string& name) const { return optional_inputs_.contains(name); }

  // The one that was admitted first, or null.
  const StoredModel* first() const { return first_; }

 private:
  struct Admitted {
    // Only the functions are renamed.
    Renamer renamer;
    // The names that its initializers have been given, for all its calls to share.
    std::map<std::string, std::string> weights;
  };

  void AddFunctions(const StoredModel& source, Renamer& renamer);
  void AddWeights(const StoredModel& source, Renamer& renamer);

  StoredModel& written_;
  ValueNames& names_;
  const StoredModel* first_ = nullptr;
  std::map<const StoredModel*, Admitted> admitted_;
  ValueNames function_names_;
  std::map<std::string, ValueType> types_;
  std::set<std::string> optional_inputs_;
  bool has_calls_ = false;
};

}  // namespace runnel::onnx
