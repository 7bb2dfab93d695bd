// Adds nodes to an ONNX graph, in the form that its opset has for them. A value is its name.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runnel/cc/onnx/export/value_names.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

using Names = std::vector<std::string>;
using Integers = std::vector<int64_t>;

// Throws UNIMPLEMENTED. The reason follows the op's name in a list, as in "Erf (needs opset 9)".
[[noreturn]] void Refuse(std::string_view reason);

class GraphWriter {
 public:
  GraphWriter(StoredGraph& graph, ValueNames& names, int64_t opset)
      : graph_(graph), names_(names), opset_(opset) {}

  int64_t opset() const { return opset_; }
  void RequireOpset(int64_t least) const;

  // New values are named after this.
  void set_label(std::string label) { label_ = std::move(label); }

  // These refuse an op that is newer than the opset.
  std::string Add(std::string op, Names inputs, Attributes attributes = {});
  Names AddWithOutputs(int count, std::string op, Names inputs, Attributes attributes = {});
  // For an op that takes integers only from the opset `since`. Before that, they go through double.
  std::string AddArithmetic(std::string op, Names inputs, DType dtype, int64_t since);

  // A node where the opset allows, so that only weights are initializers.
  std::string Constant(const Tensor& value, const std::string& name = "");
  std::string Scalar(double value, DType dtype);
  // These two are int64.
  std::string Index(int64_t value);
  std::string Vector(const Integers& values);

  // Those that would do nothing add no node.
  std::string Cast(const std::string& x, DType from, DType to);
  std::string Transpose(const std::string& x, const Integers& order);
  std::string Squeeze(const std::string& x, const Integers& axes);
  std::string Unsqueeze(const std::string& x, const Integers& axes);
  std::string Reduce(const std::string& op, const std::string& x, const Integers& axes,
                     bool keeps_dims);
  // With no steps, all are 1.
  std::string Slice(const std::string& x, const Integers& starts, const Integers& ends,
                    const Integers& axes, const Integers& steps = {});
  std::string Gather(const std::string& x, const std::string& indices, int64_t axis);
  std::string Concat(Names parts, int64_t axis);
  std::string Where(const std::string& condition, const std::string& x, const std::string& y,
                    DType dtype);

 private:
  // The axes became an input in the opset `since`.
  std::string AddWithAxes(const std::string& op, const std::string& x, const Integers& axes,
                          int64_t since, Attributes attributes = {});

  StoredGraph& graph_;
  ValueNames& names_;
  const int64_t opset_;
  std::string label_;
};

}  // namespace runnel::onnx
