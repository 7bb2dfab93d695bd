// An ONNX model as plain structs, which is what the reader gives and the writer takes.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "runnel/core/io/onnx/stored_tensor.h"

namespace runnel::onnx {

inline constexpr const char* kMlDomain = "ai.onnx.ml";
inline constexpr const char* kMicrosoftDomain = "com.microsoft";

// What a graph declares of a value. Any part may be missing.
struct ValueType {
  enum class Container { kSequence, kOptional, kMap };

  // What holds the tensors, outermost first. Empty for a tensor itself.
  std::vector<Container> containers = {};
  // Of a map's keys.
  ElementType key = ElementType::kUndefined;
  ElementType element = ElementType::kUndefined;
  Shape shape = Shape::UnknownRank();
  // Empty, or one for each dimension, such as "batch". That of a fixed dimension is empty.
  std::vector<std::string> dim_names = {};
};

struct NamedValue {
  std::string name;
  ValueType type = {};
};

struct StoredGraph;

// In a function: the value of the caller's attribute of this name.
struct AttributeReference {
  std::string name;
  // ONNX's AttributeProto.AttributeType.
  int type = 0;
};

// A sparse tensor is read as a dense one.
using Attribute =
    std::variant<int64_t, float, std::string, StoredTensor, std::shared_ptr<const StoredGraph>,
                 ValueType, std::vector<int64_t>, std::vector<float>, std::vector<std::string>,
                 std::vector<StoredTensor>, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct StoredNode {
  std::string op;
  // An optional one that is left out has an empty name.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  Attributes attributes = {};
  // Empty for the standard one.
  std::string domain = {};
  std::string name = {};
  // Tells apart the model's functions of one name.
  std::string overload = {};
};

struct StoredGraph {
  std::string name = {};
  // An input that also has an initializer need not be fed.
  std::vector<NamedValue> inputs = {};
  std::vector<NamedValue> outputs = {};
  // Of inner values.
  std::vector<NamedValue> declared = {};
  std::vector<StoredTensor> initializers = {};
  std::vector<StoredNode> nodes = {};
};

// The version of each domain.
using Opsets = std::map<std::string, int64_t, std::less<>>;

// An op that the model defines for itself.
struct StoredFunction {
  std::string domain = {};
  std::string overload = {};
  // It has the function's name. Its inputs and outputs have no types.
  StoredGraph graph = {};
  Opsets opsets = {};
  std::vector<std::string> required_attributes = {};
  Attributes default_attributes = {};
};

struct StoredModel {
  int64_t ir_version = 0;
  std::string producer_name = {};
  std::string producer_version = {};
  std::string description = {};
  std::vector<std::pair<std::string, std::string>> metadata = {};
  Opsets opsets = {};
  StoredGraph graph = {};
  std::vector<StoredFunction> functions = {};
  // The real paths of the files that its external data was read from.
  std::vector<std::string> data_files = {};
};

}  // namespace runnel::onnx
