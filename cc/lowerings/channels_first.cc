// Convolution and pooling with the channels first, which models trained on a GPU have, become the
// same ops with the channels last, between transposes.

#include <algorithm>
#include <numeric>

#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"

namespace runnel {
namespace {

// Moves the second of the dimensions that the values describe to the end.
template <typename T>
std::vector<T> ChannelsToEnd(std::vector<T> values, size_t rank) {
  const size_t per_axis = values.size() / rank;
  std::rotate(values.begin() + per_axis, values.begin() + 2 * per_axis, values.end());
  return values;
}

Outputs WithChannelsLast(const Scope& s, const Operation& op) {
  const std::string& format = op.attrs().Get<std::string>("data_format");
  if (format.back() == 'C') return {};
  Attrs attrs = op.attrs();
  attrs.Set("data_format", format.size() == 4 ? "NHWC" : "NDHWC");
  for (const char* name : {"strides", "dilations", "ksize", "explicit_paddings"}) {
    if (attrs.Find(name))
      attrs.Set(name, ChannelsToEnd(attrs.Get<std::vector<int64_t>>(name), format.size()));
  }
  std::vector<int32_t> axes(format.size());
  std::iota(axes.begin(), axes.end(), 0);
  const std::vector<int32_t> order = ChannelsToEnd(axes, format.size());

  std::vector<Input> inputs;
  for (const ArgDef& arg : internal::GraphAccess::NodeOf(op)->op().inputs) {
    const Output input = op.input(static_cast<int>(inputs.size()));
    const bool is_shape = arg.name == "input_sizes" || arg.name == "orig_input_shape";
    inputs.emplace_back(arg.name.starts_with("filter") ? input
                        : is_shape                     ? ops::GatherV2(s, input, order, 0)
                                                       : ops::Transpose(s, input, order));
  }
  std::vector<std::span<const Input>> arguments(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = std::span(inputs).subspan(i, 1);
  const internal::ScopeState& state = internal::ScopeState::Of(s);
  const Output result =
      internal::AddOp(state, op.type(), arguments, attrs, state.location).output(0);
  if (op.type().find("Filter") != std::string_view::npos) return {result};
  return {ops::Transpose(s, result, ops::InvertPermutation(s, order))};
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const char* op :
       {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", "Conv3D", "Conv3DBackpropInputV2",
        "Conv3DBackpropFilterV2", "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
        "DepthwiseConv2dNativeBackpropFilter", "MaxPool", "MaxPoolGrad", "MaxPool3D",
        "MaxPool3DGrad", "MaxPoolGradGrad", "MaxPool3DGradGrad", "AvgPool", "AvgPoolGrad",
        "AvgPool3D", "AvgPool3DGrad"}) {
    const LoweringRegistration registration(op, WithChannelsLast);
  }
  return true;
}();

}  // namespace
}  // namespace runnel
