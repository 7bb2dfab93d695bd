#include "runnel/cc/onnx/export/rules.h"

#include <map>

#include <absl/strings/str_split.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {
namespace {

// It is filled before main.
std::map<std::string, Rule, std::less<>>& Rules() {
  static auto* const kRules = new std::map<std::string, Rule, std::less<>>;
  return *kRules;
}

}  // namespace

Names ExportedNode::inputs() const {
  Names names;
  for (const ExportedValue& value : inputs_) names.push_back(value.name);
  return names;
}

int ExportedNode::rank(int index) const {
  if (!shape(index).has_rank()) Refuse("on a value of unknown rank");
  return shape(index).rank();
}

const Tensor& ExportedNode::constant(int index) const {
  if (!is_constant(index))
    Refuse(absl::StrCat("unless '", node_.def->InputDef(index).name, "' is constant"));
  return inputs_[index].constant;
}

Integers ExportedNode::integers(int index) const { return IntegersOf(constant(index)); }

std::string ExportedNode::AsInt64(int index) const {
  if (is_constant(index)) return writer_.Constant(*constant(index).ConvertTo(DType::kInt64));
  return writer_.Cast(input(index), dtype(index), DType::kInt64);
}

int64_t ExportedNode::Axis(int64_t axis, int rank) const {
  if (axis >= 0) return axis;
  if (rank >= 0) return axis + rank;
  if (writer_.opset() < 11) Refuse("on a value of unknown rank");
  return axis;
}

Integers ExportedNode::AxesIn(int index, int of) const {
  Integers axes = integers(index);
  for (int64_t& axis : axes) axis = Axis(axis, shape(of).rank());
  return axes;
}

std::string ExportedNode::FromInt64(const std::string& value, int index) const {
  return writer_.Cast(value, DType::kInt64, output(index).dtype);
}

const Rule* FindRule(std::string_view op) {
  const auto found = Rules().find(op);
  return found == Rules().end() ? nullptr : &found->second;
}

Names OpsWithRules() {
  Names ops;
  for (const auto& [op, rule] : Rules()) ops.push_back(op);
  return ops;
}

RuleRegistration::RuleRegistration(std::string_view ops, const Rule& rule) {
  for (const std::string_view op : absl::StrSplit(ops, ' ')) Rules().emplace(op, rule);
}

}  // namespace runnel::onnx
