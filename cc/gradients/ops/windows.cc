// Convolution and pooling.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {
namespace {

// Moves a volume by as much as the forward op's windows are ahead of its gradient ops', or back;
// see ForForwardOp in ops/window.h. `filter` is empty for a pool.
Output Shifted(S s, Op op, Value volume, Value filter, int direction) {
  const auto& strides = op.attrs().Get<std::vector<int64_t>>("strides");
  if (strides.size() != 5 || op.attrs().Get<std::string>("padding") != "SAME" ||
      std::ranges::max(strides) < 3)
    return volume;
  const int64_t first = op.attrs().Get<std::string>("data_format") == "NDHWC" ? 1 : 2;
  const auto spatial = [&](const char* attr) {
    return s.AsOutput(op.attrs().Get<std::vector<int64_t>>(attr))[Slice{first, first + 3}];
  };
  const Output spans =
      filter.empty()
          ? spatial("ksize")
          : (internal::GradientShape(s, filter)[Slice{0, 3}] - 1) * spatial("dilations") + 1;
  const Output sizes = internal::GradientShape(s, volume)[Slice{first, first + 3}];
  const Output uncovered =
      ops::Maximum(s, ops::FloorMod(s, sizes - 1, spatial("strides")) + 1 - spans, 0);
  return ops::Roll(s, volume, ops::FloorDiv(s, uncovered, 2) * direction,
                   {first, first + 1, first + 2});
}

// A convolution and its two gradients are the three partial derivatives of one trilinear form.
class Convolution {
 public:
  Convolution(S s, Op op)
      : s_(s), op_(op), forward_(op.type().substr(0, op.type().find("Backprop"))) {}

  Output OutputOf(Value x, Value filter) const {
    return CallLike(s_, op_, forward_, {Shifted(s_, op_, x, filter, 1), filter});
  }
  Output InputOf(Value like, Value filter, Value y) const {
    return CallLike(s_, op_, Backprop("Input"), {ops::Shape(s_, like), filter, y});
  }
  Output FilterOf(Value x, Value like, Value y) const {
    return CallLike(s_, op_, Backprop("Filter"), {x, ops::Shape(s_, like), y});
  }

 private:
  std::string Backprop(const char* part) const {
    return absl::StrCat(forward_, "Backprop", part, forward_ == "Conv3D" ? "V2" : "");
  }

  S s_;
  Op op_;
  std::string_view forward_;
};

RUNNEL_GRADIENTS({"Conv2D", "Conv3D", "DepthwiseConv2dNative"}, [](S s, Op op, Dy dy) -> Outputs {
  const Convolution convolution(s, op);
  const Output x = op.input(0), filter = op.input(1);
  return {
      IsWanted(0) ? Shifted(s, op, convolution.InputOf(x, filter, dy[0]), filter, 1) : Output(),
      IsWanted(1) ? convolution.FilterOf(Shifted(s, op, x, filter, -1), filter, dy[0]) : Output()};
});

RUNNEL_GRADIENTS({"Conv2DBackpropInput", "Conv3DBackpropInputV2",
                  "DepthwiseConv2dNativeBackpropInput"},
                 [](S s, Op op, Dy dy) -> Outputs {
                   const Convolution convolution(s, op);
                   return {{},
                           IsWanted(1) ? convolution.FilterOf(dy[0], op.input(1), op.input(2))
                                       : Output(),
                           IsWanted(2) ? convolution.OutputOf(dy[0], op.input(1)) : Output()};
                 });

RUNNEL_GRADIENTS({"Conv2DBackpropFilter", "Conv3DBackpropFilterV2",
                  "DepthwiseConv2dNativeBackpropFilter"},
                 [](S s, Op op, Dy dy) -> Outputs {
                   const Convolution convolution(s, op);
                   return {IsWanted(0) ? convolution.InputOf(op.input(0), dy[0], op.input(2))
                                       : Output(),
                           {},
                           IsWanted(2) ? convolution.OutputOf(op.input(0), dy[0]) : Output()};
                 });

Output GradientOp(S s, Op op, std::initializer_list<Input> inputs) {
  return CallLike(s, op, absl::StrCat(op.type(), "Grad"), inputs);
}
Output ForwardOp(S s, Op op, std::initializer_list<Input> inputs) {
  return CallLike(s, op, absl::StripSuffix(op.type(), "Grad"), inputs);
}

RUNNEL_GRADIENTS({"AvgPool", "AvgPool3D"}, [](S s, Op op, Dy dy) -> Outputs {
  return {Shifted(s, op, GradientOp(s, op, {ops::Shape(s, op.input(0)), dy[0]}), {}, 1)};
});

RUNNEL_GRADIENTS({"AvgPoolGrad", "AvgPool3DGrad"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 1, ForwardOp(s, op, {Shifted(s, op, dy[0], {}, 1)}));
});

RUNNEL_GRADIENTS({"MaxPool", "MaxPool3D"}, [](S s, Op op, Dy dy) -> Outputs {
  return {Shifted(
      s, op, GradientOp(s, op, {Shifted(s, op, op.input(0), {}, -1), op.output(0), dy[0]}), {}, 1)};
});

RUNNEL_GRADIENT("MaxPoolWithArgmax", [](S s, Op op, Dy dy) -> Outputs {
  Attrs window;
  for (const char* name : {"ksize", "strides", "padding"}) window.Set(name, *op.attrs().Find(name));
  return {s.Call("MaxPoolGrad", {op.input(0), op.output(0), dy[0]}, window).output(0)};
});

RUNNEL_GRADIENTS({"MaxPoolGrad", "MaxPool3DGrad"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 2, GradientOp(s, op, {op.input(0), op.input(1), dy[0]}));
});
RUNNEL_GRADIENTS({"MaxPoolGradGrad", "MaxPool3DGradGrad"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 2, ForwardOp(s, op, {op.input(0), op.input(1), dy[0]}));
});

}  // namespace
}  // namespace runnel::gradients
