// The ops of ai.onnx.ml that look up categories and labels.

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/lookup_ops.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {
namespace {

template <typename T>
Tensor VectorOf(const std::vector<T>& values) {
  return *Tensor::FromValues<T>({std::ssize(values)}, values);
}

// One that is not among the keys gets their number.
Output PositionsAmong(const Scope& s, const Output& x, const Tensor& keys) {
  Require(x.dtype() == keys.dtype(), "the input is ", x.dtype(), ", but the keys are ",
          keys.dtype());
  if (!IsInteger(x.dtype())) return ops::IndexOf(s, x, keys);
  return ops::IndexOf(s, CastTo(s, x, DType::kInt64), keys.ConvertTo(DType::kInt64));
}

Output Mapped(const Scope& s, const Output& x, const Tensor& keys, const Tensor& values,
              const Tensor& fallback) {
  const int64_t count = keys.num_elements();
  Require(values.num_elements() == count, "it has ", count, " keys, but ", values.num_elements(),
          " values");
  Require(fallback.dtype() == values.dtype() && fallback.num_elements() == 1,
          "the default must be one value of type ", values.dtype());
  const Output table = ops::ConcatV2(s, {values, Reshaped(fallback, {1})}, 0);
  return ops::GatherV2(s, table, PositionsAmong(s, x, keys), 0);
}

Tensor DefaultOf(const OnnxNode& node, DType dtype) {
  if (node.Has("default_tensor")) return node.Decoded("default_tensor");
  if (dtype == DType::kString) return Tensor::Scalar(node.String("default_string", "_Unused"));
  const Tensor number = IsFloating(dtype) ? Tensor::Scalar(node.Float("default_float", -0.0F))
                                          : Tensor::Scalar(node.Int("default_int64", -1));
  return *number.ConvertTo(dtype);
}

// In the direction that the input's type says.
Output MappedEitherWay(const Scope& s, const OnnxNode& node,
                       const std::vector<std::string>& strings, const Integers& integers) {
  Tensor keys = VectorOf(strings);
  Tensor values = VectorOf(integers);
  if (node.input(0).dtype() != DType::kString) std::swap(keys, values);
  return Mapped(s, node.input(0), keys, values, DefaultOf(node, values.dtype()));
}

Outputs CategoryMapper(const Scope& s, const OnnxNode& node) {
  return {MappedEitherWay(s, node, node.Strings("cats_strings"), node.Ints("cats_int64s"))};
}
RUNNEL_ONNX_OP("ai.onnx.ml.CategoryMapper", CategoryMapper,
               {.attributes = "cats_int64s cats_strings default_int64 default_string"});

// `what` is "keys" or "values".
Tensor ListOf(const OnnxNode& node, const std::string& what) {
  std::vector<Tensor> lists;
  if (node.Has(what + "_strings")) lists.push_back(VectorOf(node.Strings(what + "_strings")));
  if (node.Has(what + "_int64s")) lists.push_back(VectorOf(node.Ints(what + "_int64s")));
  if (node.Has(what + "_floats")) lists.push_back(VectorOf(node.Floats(what + "_floats")));
  if (node.Has(what + "_tensor")) lists.push_back(node.Decoded(what + "_tensor"));
  Require(lists.size() == 1, "it must have one list of ", what, ", but has ", lists.size());
  return Reshaped(lists[0], {lists[0].num_elements()});
}

Outputs LabelEncoder(const Scope& s, const OnnxNode& node) {
  if (node.opset() < 2) {
    const std::vector<std::string> classes = node.Strings("classes_strings");
    return {MappedEitherWay(s, node, classes, Iota(0, std::ssize(classes)))};
  }
  const Tensor values = ListOf(node, "values");
  return {Mapped(s, node.input(0), ListOf(node, "keys"), values, DefaultOf(node, values.dtype()))};
}
RUNNEL_ONNX_OP("ai.onnx.ml.LabelEncoder", LabelEncoder,
               {.attributes = "classes_strings default_float default_int64 default_string "
                              "default_tensor keys_floats keys_int64s keys_strings keys_tensor "
                              "values_floats values_int64s values_strings values_tensor"});

Outputs OneHotEncoder(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const bool is_text = x.dtype() == DType::kString;
  const Tensor categories =
      is_text ? VectorOf(node.Strings("cats_strings")) : VectorOf(node.Ints("cats_int64s"));
  const int64_t count = categories.num_elements();
  Require(count > 0, "it has no categories for an input of type ", x.dtype());
  Output positions = PositionsAmong(s, is_text ? x : CastTo(s, x, DType::kInt64), categories);
  if (IsFloating(x.dtype())) positions = ops::SelectV2(s, ops::IsNan(s, x), count, positions);
  if (!node.Flag("zeros", true)) {
    const Output all_known = ops::All(s, ops::Reshape(s, positions < count, {-1}), 0);
    const Operation check = ops::Assert(s, all_known, {"a value is not among the categories:", x});
    positions = ops::Identity(s.WithControlDependencies({check}), positions);
  }
  return {ops::OneHot(s, positions, count, 1.0F, 0.0F)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.OneHotEncoder", OneHotEncoder,
               {.attributes = "cats_int64s cats_strings zeros"});

RUNNEL_ONNX_OP(
    "ai.onnx.ml.ZipMap",
    [](const Scope& /*s*/, const OnnxNode& node) -> Outputs { return {node.input(0)}; },
    {.attributes = "classlabels_int64s classlabels_strings",
     .note = "Runnel has no maps, so it gives its input: a [rows, classes] tensor, in the order of "
             "the labels."});

}  // namespace
}  // namespace runnel::onnx
