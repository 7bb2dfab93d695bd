#include "runnel/cc/onnx/export/graph_writer.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::onnx {
namespace {

int64_t FirstOpsetOf(std::string_view op) {
  using Entry = std::pair<std::string_view, int>;
  static constexpr Entry kNewerOps[] = {
      {"Expand", 8},  {"Acosh", 9},       {"Asinh", 9},       {"Atanh", 9},      {"Cosh", 9},
      {"Erf", 9},     {"Sign", 9},        {"Sinh", 9},        {"Where", 9},      {"Mod", 10},
      {"CumSum", 11}, {"GatherND", 11},   {"Range", 11},      {"Resize", 11},    {"Round", 11},
      {"Einsum", 12}, {"BitwiseAnd", 18}, {"BitwiseNot", 18}, {"BitwiseOr", 18}, {"BitwiseXor", 18},
  };
  const Entry* const found = std::ranges::find(kNewerOps, op, &Entry::first);
  return found == std::end(kNewerOps) ? 7 : found->second;
}

}  // namespace

void Refuse(std::string_view reason) { throw StatusError(Unimplemented(reason)); }

void GraphWriter::RequireOpset(int64_t least) const {
  if (opset_ < least) Refuse(absl::StrCat("needs opset ", least));
}

std::string GraphWriter::Add(std::string op, Names inputs, Attributes attributes) {
  return AddWithOutputs(1, std::move(op), std::move(inputs), std::move(attributes))[0];
}

Names GraphWriter::AddWithOutputs(int count, std::string op, Names inputs, Attributes attributes) {
  RequireOpset(FirstOpsetOf(op));
  Names outputs(count);
  for (std::string& output : outputs)
    output = names_.Fresh(label_.ends_with(op) ? label_ : absl::StrCat(label_, "/", op));
  graph_.nodes.push_back({std::move(op), std::move(inputs), outputs, std::move(attributes), "",
                          /*name=*/outputs[0]});
  return outputs;
}

std::string GraphWriter::AddArithmetic(std::string op, Names inputs, DType dtype, int64_t since) {
  const DType used = IsInteger(dtype) && opset_ < since ? DType::kDouble : dtype;
  for (std::string& input : inputs) input = Cast(input, dtype, used);
  const bool compares = op == "Less" || op == "Greater";
  const std::string result = Add(std::move(op), std::move(inputs));
  return compares ? result : Cast(result, used, dtype);
}

std::string GraphWriter::Constant(const Tensor& value, const std::string& name) {
  if (ElementTypeOf(value.dtype()) == ElementType::kUndefined)
    Refuse(absl::StrCat("of ", value.dtype()));
  StoredTensor stored = *Encode(names_.Fresh(name.empty() ? label_ + "/value" : name), value);
  std::string output = stored.name;
  if (opset_ >= 9 || IsFloating(value.dtype())) {
    graph_.nodes.push_back({"Constant", {}, {output}, {{"value", std::move(stored)}}});
  } else {
    graph_.initializers.push_back(std::move(stored));
  }
  return output;
}

std::string GraphWriter::Scalar(double value, DType dtype) {
  return Constant(*Tensor::Scalar(value).ConvertTo(dtype));
}

std::string GraphWriter::Index(int64_t value) { return Constant(Tensor::Scalar(value)); }

std::string GraphWriter::Vector(const Integers& values) {
  return Constant(*Tensor::FromValues<int64_t>({std::ssize(values)}, values));
}

std::string GraphWriter::Cast(const std::string& x, DType from, DType to) {
  if (from == to) return x;
  if (from == DType::kBFloat16 || to == DType::kBFloat16) RequireOpset(13);
  return Add("Cast", {x}, {{"to", static_cast<int64_t>(ElementTypeOf(to))}});
}

std::string GraphWriter::Transpose(const std::string& x, const Integers& order) {
  return std::ranges::is_sorted(order) ? x : Add("Transpose", {x}, {{"perm", order}});
}

std::string GraphWriter::AddWithAxes(const std::string& op, const std::string& x,
                                     const Integers& axes, int64_t since, Attributes attributes) {
  if (axes.empty()) return x;
  if (opset_ >= since) return Add(op, {x, Vector(axes)}, std::move(attributes));
  attributes.emplace("axes", axes);
  return Add(op, {x}, std::move(attributes));
}

std::string GraphWriter::Squeeze(const std::string& x, const Integers& axes) {
  return AddWithAxes("Squeeze", x, axes, 13);
}

std::string GraphWriter::Unsqueeze(const std::string& x, const Integers& axes) {
  return AddWithAxes("Unsqueeze", x, axes, 13);
}

std::string GraphWriter::Reduce(const std::string& op, const std::string& x, const Integers& axes,
                                bool keeps_dims) {
  return AddWithAxes(op, x, axes, op == "ReduceSum" ? 13 : 18, {{"keepdims", int64_t{keeps_dims}}});
}

std::string GraphWriter::Slice(const std::string& x, const Integers& starts, const Integers& ends,
                               const Integers& axes, const Integers& steps) {
  if (axes.empty()) return x;
  const bool has_steps = std::ranges::any_of(steps, [](int64_t step) { return step != 1; });
  if (opset_ < 10 && !has_steps)
    return Add("Slice", {x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  RequireOpset(10);
  Names inputs = {x, Vector(starts), Vector(ends), Vector(axes)};
  if (has_steps) inputs.push_back(Vector(steps));
  return Add("Slice", inputs);
}

std::string GraphWriter::Gather(const std::string& x, const std::string& indices, int64_t axis) {
  return Add("Gather", {x, indices}, {{"axis", axis}});
}

std::string GraphWriter::Concat(Names parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : Add("Concat", std::move(parts), {{"axis", axis}});
}

// ONNX Runtime has no Where for bools.
std::string GraphWriter::Where(const std::string& condition, const std::string& x,
                               const std::string& y, DType dtype) {
  if (dtype != DType::kBool) return Add("Where", {condition, x, y});
  return Add("Or", {Add("And", {condition, x}), Add("And", {Add("Not", {condition}), y})});
}

}  // namespace runnel::onnx
