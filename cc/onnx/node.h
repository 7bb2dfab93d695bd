// What a translator sees of an ONNX node, and how one is registered. A translator adds the ops that
// compute the node's outputs, as a lowering does:
//
//   Outputs LeakyRelu(const Scope& s, const OnnxNode& node) {
//     return {ops::LeakyRelu(s, node.input(0), {.alpha = node.Float("alpha", 0.01F)})};
//   }
//   RUNNEL_ONNX_OP("LeakyRelu", LeakyRelu, {.attributes = "alpha"});
//
// What goes wrong is thrown as a StatusError, or left in the Scope. The importer names the node.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

using Outputs = std::vector<Output>;
using Integers = std::vector<int64_t>;

class GraphImporter;

// What a variant holds: a sequence of tensors, an optional tensor, or an optional sequence.
struct Contents {
  bool is_sequence = false;
  bool is_optional = false;
  // What its tensors have in common. None if it is known to hold none.
  std::optional<Shape> shape = Shape::UnknownRank();

  friend bool operator==(const Contents&, const Contents&) = default;
};

struct Value {
  // Empty for an optional input that is left out.
  Output output = {};
  // Set where the dtype does not tell it: for an emulated type, a sequence or an optional.
  ElementType element = ElementType::kUndefined;
  Contents contents = {};
};

// A branch or a loop's body. It may use the values around its node.
class Subgraph {
 public:
  Subgraph(const StoredGraph& stored, GraphImporter& outer) : stored_(stored), outer_(outer) {}

  const StoredGraph& stored() const { return stored_; }
  // Adds its ops, and gives its outputs.
  std::vector<Value> Import(const Scope& scope, const std::vector<Value>& arguments) const;

 private:
  const StoredGraph& stored_;
  GraphImporter& outer_;
};

class OnnxNode {
 public:
  OnnxNode(const StoredNode& stored, std::vector<Value> inputs, GraphImporter& importer);

  const std::string& op() const { return stored_.op; }
  // The version of its domain.
  int64_t opset() const;

  // With those that are left out.
  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const;
  // The input must be there, for these and for all below that take an index.
  const Output& input(int index) const { return value(index).output; }
  const Value& value(int index) const;
  Outputs inputs() const;
  // The type that ONNX gives its elements, or those of its items.
  ElementType element_type(int index) const;

  // The input's value if it is the same in every run. Large weights need not be known.
  std::optional<Tensor> constant(int index) const;
  std::optional<Integers> integers(int index) const;
  // Of an input that has one element.
  std::optional<double> number(int index) const;

  int num_outputs() const { return static_cast<int>(stored_.outputs.size()); }
  bool wants_output(int index) const;
  // See Value::element. By default, an output of the dtype of input 0 has that one's.
  void SetElementType(int output, ElementType type) const { element_types_.at(output) = type; }
  std::optional<ElementType> element_type_set(int output) const { return element_types_[output]; }
  // For a translator to return, so that its outputs have all that is known of these.
  Outputs Give(std::vector<Value> values) const;
  const std::vector<Value>& given() const { return given_; }

  // Attributes. One that has no default is required.
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool Flag(std::string_view name, bool fallback = false) const { return Int(name, fallback) != 0; }
  float Float(std::string_view name, std::optional<float> fallback = {}) const;
  std::string String(std::string_view name, const char* fallback = nullptr) const;
  // A list that is absent is empty.
  Integers Ints(std::string_view name) const;
  std::vector<float> Floats(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  const StoredTensor& Stored(std::string_view name) const;
  Tensor Decoded(std::string_view name) const { return *Decode(Stored(name)); }
  const ValueType& Type(std::string_view name) const;
  Subgraph Graph(std::string_view name) const;

 private:
  const Attribute* Find(std::string_view name) const;
  template <typename T>
  const T& Get(std::string_view name, std::string_view kind) const;

  const StoredNode& stored_;
  const std::vector<Value> inputs_;
  GraphImporter& importer_;
  mutable std::vector<std::optional<ElementType>> element_types_;
  mutable std::vector<Value> given_;
};

// Gives at least the outputs that the node wants. Operators such as `+` use `scope` meanwhile.
using Translator = Outputs (*)(const Scope& scope, const OnnxNode& node);

struct OnnxOpTraits {
  // All that it understands, between spaces. A node with any other is refused.
  std::string_view attributes = {};
  // The translator gets half and bfloat16 inputs as float. If the first floating-point input was
  // such a one, its float outputs are rounded to that type.
  bool in_float = false;
  // Inputs that are settings or statistics, so that a pattern of names does not train them.
  std::vector<int> untrained_inputs = {};
  // For the table of ops: what is not supported, or differs from the standard.
  std::string_view note = {};
};

struct OnnxOp {
  Translator translate;
  OnnxOpTraits traits;
};

// Names are as in "Relu" and "com.microsoft.Gelu".
std::string QualifiedName(std::string_view domain, std::string_view op);
const std::map<std::string, OnnxOp, std::less<>>& AllOnnxOps();
// Null if there is none.
const OnnxOp* FindOnnxOp(const StoredNode& node);

struct OnnxOpRegistration {
  OnnxOpRegistration(std::string_view name, Translator translate, OnnxOpTraits traits = {});
};

}  // namespace runnel::onnx

#define RUNNEL_ONNX_OP(...)                                                                \
  [[maybe_unused]] static const ::runnel::onnx::OnnxOpRegistration RUNNEL_INTERNAL_UNIQUE( \
      runnel_onnx_op_)(__VA_ARGS__)
