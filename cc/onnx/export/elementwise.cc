// Rules for arithmetic, comparisons, activations and casts.

#include <limits>

#include "runnel/cc/onnx/export/rules.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::onnx {
namespace {

using W = GraphWriter&;
using N = const ExportedNode&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

RUNNEL_ONNX_RULE(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Div Elu "
    "Erf Exp Floor Log Mul Neg Round Selu Sigmoid Sign Sin Sinh Softplus Sqrt Sub Tan Tanh",
    [](W w, N n) -> Names { return {w.Add(n.op(), n.inputs())}; });

// The same op under another name. It takes integers from the opset `since`.
Rule As(const char* op, int64_t since = 0) {
  return [=](W w, N n) -> Names {
    if (n.dtype() == DType::kString) Refuse("of strings");
    return {w.AddArithmetic(op, n.inputs(), n.dtype(), since)};
  };
}
RUNNEL_ONNX_RULE("Add AddV2", As("Add"));
RUNNEL_ONNX_RULE("RealDiv", As("Div"));
RUNNEL_ONNX_RULE("Pow", As("Pow", 12));
RUNNEL_ONNX_RULE("Less", As("Less", 9));
RUNNEL_ONNX_RULE("Greater", As("Greater", 9));
RUNNEL_ONNX_RULE("LogicalAnd", As("And"));
RUNNEL_ONNX_RULE("LogicalOr", As("Or"));
RUNNEL_ONNX_RULE("LogicalNot", As("Not"));
RUNNEL_ONNX_RULE("Invert", As("BitwiseNot"));
RUNNEL_ONNX_RULE("Rint", As("Round"));

RUNNEL_ONNX_RULE("Maximum Minimum", [](W w, N n) -> Names {
  if (!n.shape(0).is_fully_defined() || n.shape(0) != n.shape(1)) w.RequireOpset(8);
  return {w.AddArithmetic(n.op().substr(0, 3), n.inputs(), n.dtype(), 12)};
});

std::string Number(W w, N n, double value) { return w.Scalar(value, n.dtype()); }
std::string Square(W w, const std::string& x) { return w.Add("Mul", {x, x}); }

RUNNEL_ONNX_RULE("Reciprocal Inv",
                 [](W w, N n) -> Names { return {w.Add("Div", {Number(w, n, 1), n.input(0)})}; });
RUNNEL_ONNX_RULE("Rsqrt", [](W w, N n) -> Names {
  return {w.Add("Reciprocal", {w.Add("Sqrt", n.inputs())})};
});
RUNNEL_ONNX_RULE("Square", [](W w, N n) -> Names { return {Square(w, n.input(0))}; });
RUNNEL_ONNX_RULE("SquaredDifference",
                 [](W w, N n) -> Names { return {Square(w, w.Add("Sub", n.inputs()))}; });

// ONNX has no precise form of these three.
RUNNEL_ONNX_RULE("Expm1", [](W w, N n) -> Names {
  return {w.Add("Sub", {w.Add("Exp", n.inputs()), Number(w, n, 1)})};
});
RUNNEL_ONNX_RULE("Log1p", [](W w, N n) -> Names {
  return {w.Add("Log", {w.Add("Add", {n.input(0), Number(w, n, 1)})})};
});
RUNNEL_ONNX_RULE("Erfc", [](W w, N n) -> Names {
  return {w.Add("Sub", {Number(w, n, 1), w.Add("Erf", n.inputs())})};
});

RUNNEL_ONNX_RULE("AddN", [](W w, N n) -> Names {
  std::string sum = n.input(0);
  for (int i = 1; i < n.num_inputs(); ++i) sum = w.Add("Add", {sum, n.input(i)});
  return {sum};
});

RUNNEL_ONNX_RULE("BiasAdd", [](W w, N n) -> Names {
  Integers after_channels;
  if (n.attrs().Get<std::string>("data_format") == "NCHW") {
    for (int axis = 1; axis < n.rank() - 1; ++axis) after_channels.push_back(axis);
  }
  return {w.Add("Add", {n.input(0), w.Unsqueeze(n.input(1), after_channels)})};
});

// Comparisons. All are false for NaN, so none is simply the opposite of another.

std::string IsNumber(W w, N n, const std::string& x) {
  return w.Add("Or", {w.Add("Less", {x, Number(w, n, kInfinity)}),
                      w.Add("Greater", {x, Number(w, n, -kInfinity)})});
}

std::string IsFinite(W w, N n) {
  return w.Add("Less", {w.Add("Abs", {n.input(0)}), Number(w, n, kInfinity)});
}

// Whether the inputs are numbers, for which `opposite` does not hold.
std::string Unless(W w, N n, const char* opposite) {
  std::string holds = w.Add("Not", {w.AddArithmetic(opposite, n.inputs(), n.dtype(), 9)});
  if (!IsFloating(n.dtype())) return holds;
  for (const std::string& x : n.inputs()) holds = w.Add("And", {holds, IsNumber(w, n, x)});
  return holds;
}

std::string Equal(W w, N n, const Names& operands) {
  if (n.dtype() == DType::kString) w.RequireOpset(19);
  if (!IsFloating(n.dtype()) || w.opset() >= 11) return w.Add("Equal", operands);
  std::string same =
      w.Add("Not", {w.Add("Or", {w.Add("Less", operands), w.Add("Greater", operands)})});
  for (const std::string& x : operands) same = w.Add("And", {same, IsNumber(w, n, x)});
  return same;
}

RUNNEL_ONNX_RULE("LessEqual", [](W w, N n) -> Names {
  return {w.opset() >= 12 ? w.Add("LessOrEqual", n.inputs()) : Unless(w, n, "Greater")};
});
RUNNEL_ONNX_RULE("GreaterEqual", [](W w, N n) -> Names {
  return {w.opset() >= 12 ? w.Add("GreaterOrEqual", n.inputs()) : Unless(w, n, "Less")};
});
RUNNEL_ONNX_RULE("Equal NotEqual", [](W w, N n) -> Names {
  if (!n.Flag("incompatible_shape_error")) Refuse("without incompatible_shape_error");
  const std::string same = Equal(w, n, n.inputs());
  return {n.op() == "Equal" ? same : w.Add("Not", {same})};
});
RUNNEL_ONNX_RULE("IsFinite", [](W w, N n) -> Names { return {IsFinite(w, n)}; });
RUNNEL_ONNX_RULE("IsNan",
                 [](W w, N n) -> Names { return {w.Add("Not", {IsNumber(w, n, n.input(0))})}; });
RUNNEL_ONNX_RULE("IsInf", [](W w, N n) -> Names {
  return {w.Add("Xor", {IsNumber(w, n, n.input(0)), IsFinite(w, n)})};
});

RUNNEL_ONNX_RULE("SelectV2", [](W w, N n) -> Names {
  return {w.Where(n.input(0), n.input(1), n.input(2), n.dtype(1))};
});
RUNNEL_ONNX_RULE("Select", [](W w, N n) -> Names {
  Integers within_rows;
  for (int axis = 1; n.rank(0) == 1 && axis < n.rank(1); ++axis) within_rows.push_back(axis);
  return {w.Where(w.Unsqueeze(n.input(0), within_rows), n.input(1), n.input(2), n.dtype(1))};
});

// Division.

std::string TruncateMod(W w, N n) { return w.Add("Mod", n.inputs(), {{"fmod", 1}}); }

RUNNEL_ONNX_RULE("Mod TruncateMod", [](W w, N n) -> Names {
  if (IsFloating(n.dtype())) return {TruncateMod(w, n)};
  return {w.Add("Sub", {n.input(0), w.Add("Mul", {w.Add("Div", n.inputs()), n.input(1)})})};
});

RUNNEL_ONNX_RULE("FloorMod", [](W w, N n) -> Names {
  if (!IsFloating(n.dtype())) return {w.Add("Mod", n.inputs())};
  const std::string rest = TruncateMod(w, n);
  const std::string signs_differ =
      w.Add("Less", {w.Add("Mul", {rest, w.Add("Sign", {n.input(1)})}), Number(w, n, 0)});
  return {w.Where(signs_differ, w.Add("Add", {rest, n.input(1)}), rest, n.dtype())};
});

RUNNEL_ONNX_RULE("TruncateDiv", [](W w, N n) -> Names {
  const std::string ratio = w.Add("Div", n.inputs());
  if (!IsFloating(n.dtype())) return {ratio};
  return {w.Add("Mul", {w.Add("Sign", {ratio}), w.Add("Floor", {w.Add("Abs", {ratio})})})};
});

RUNNEL_ONNX_RULE("FloorDiv", [](W w, N n) -> Names {
  if (IsFloating(n.dtype())) return {w.Add("Floor", {w.Add("Div", n.inputs())})};
  return {w.Add("Div", {w.Add("Sub", {n.input(0), w.Add("Mod", n.inputs())}), n.input(1)})};
});

RUNNEL_ONNX_RULE("DivNoNan", [](W w, N n) -> Names {
  const std::string zero = Number(w, n, 0);
  return {w.Where(Equal(w, n, {n.input(1), zero}), zero, w.Add("Div", n.inputs()), n.dtype())};
});

// Activations.

RUNNEL_ONNX_RULE("Relu", [](W w, N n) -> Names {
  if (IsFloating(n.dtype())) return {w.Add("Relu", n.inputs())};
  w.RequireOpset(8);
  return {w.AddArithmetic("Max", {n.input(0), Number(w, n, 0)}, n.dtype(), 12)};
});

RUNNEL_ONNX_RULE("Relu6", [](W w, N n) -> Names {
  if (n.dtype() != DType::kFloat) w.RequireOpset(12);
  if (w.opset() < 11) return {w.Add("Clip", n.inputs(), {{"min", 0.0F}, {"max", 6.0F}})};
  return {w.Add("Clip", {n.input(0), Number(w, n, 0), Number(w, n, 6)})};
});

RUNNEL_ONNX_RULE("LeakyRelu", [](W w, N n) -> Names {
  return {w.Add("LeakyRelu", n.inputs(), {{"alpha", n.attrs().Get<float>("alpha")}})};
});

RUNNEL_ONNX_RULE("Cast", [](W w, N n) -> Names {
  if (n.Flag("Truncate")) Refuse("with Truncate");
  if (IsComplex(n.dtype()) || IsComplex(n.output().dtype)) Refuse("of complex numbers");
  return {w.Cast(n.input(0), n.dtype(), n.output().dtype)};
});

}  // namespace
}  // namespace runnel::onnx
