// How Runnel's ops are written as ONNX's. A rule adds the nodes that compute an op's outputs:
//
//   Names Rsqrt(GraphWriter& w, const ExportedNode& node) {
//     return {w.Add("Reciprocal", {w.Add("Sqrt", {node.input(0)})})};
//   }
//   RUNNEL_ONNX_RULE("Rsqrt", Rsqrt);
//
// An op with a lowering needs no rule. Arithmetic on narrow types has been widened, and a
// variable's handle stands for its value.

#pragma once

#include <functional>
#include <optional>

#include "runnel/cc/onnx/export/graph_writer.h"
#include "runnel/core/graph/graph.h"

namespace runnel::onnx {

struct ExportedValue {
  std::string name;
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  // Set if it is the same in every run.
  Tensor constant = {};
};

// Where a rule asks for what is not known, the op is refused.
class ExportedNode {
 public:
  ExportedNode(const Node& node, std::vector<ExportedValue> inputs, GraphWriter& writer)
      : node_(node), inputs_(std::move(inputs)), writer_(writer) {}

  const std::string& op() const { return node_.op().name; }
  const Attrs& attrs() const { return node_.def->attrs; }
  bool Flag(std::string_view name) const { return attrs().Get<bool>(name); }
  int64_t Int(std::string_view name) const { return attrs().Get<int64_t>(name); }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const std::string& input(int index) const { return inputs_.at(index).name; }
  Names inputs() const;
  DType dtype(int index = 0) const { return inputs_.at(index).dtype; }
  const Shape& shape(int index = 0) const { return inputs_.at(index).shape; }
  int rank(int index = 0) const;

  bool is_constant(int index) const { return inputs_.at(index).constant.has_value(); }
  const Tensor& constant(int index) const;
  Integers integers(int index) const;
  std::string AsInt64(int index) const;

  // An axis of a value of that rank, which is -1 if unknown. Old opsets have no negative ones.
  int64_t Axis(int64_t axis, int rank) const;
  // The axes that the input `index` names, among those of the input `of`.
  Integers AxesIn(int index, int of = 0) const;

  int num_outputs() const { return node_.num_outputs(); }
  const ValueInfo& output(int index = 0) const { return node_.outputs[index]; }
  // An int64 value in the type of that output.
  std::string FromInt64(const std::string& value, int index = 0) const;

 private:
  const Node& node_;
  const std::vector<ExportedValue> inputs_;
  GraphWriter& writer_;
};

using Rule = std::function<Names(GraphWriter&, const ExportedNode&)>;

// Null if the op has none.
const Rule* FindRule(std::string_view op);
Names OpsWithRules();

struct RuleRegistration {
  // `ops` are between spaces.
  RuleRegistration(std::string_view ops, const Rule& rule);
};

}  // namespace runnel::onnx

#define RUNNEL_ONNX_RULE(...)                                                            \
  [[maybe_unused]] static const ::runnel::onnx::RuleRegistration RUNNEL_INTERNAL_UNIQUE( \
      runnel_onnx_rule_)(__VA_ARGS__)
