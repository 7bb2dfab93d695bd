// Functions of several values, element by element.

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/core/base/function_ref.h"

namespace runnel::gradients {
namespace {

using Partial = FunctionRef<Output()>;

// Each function gives an operand's gradient in the result's shape. The operands are the last
// inputs.
Outputs ForOperands(S s, Op op, std::initializer_list<Partial> partials) {
  Outputs gradients(op.num_inputs());
  int input = op.num_inputs() - static_cast<int>(partials.size());
  for (const Partial& partial : partials) {
    if (IsWanted(input)) gradients[input] = Unbroadcast(s, partial(), op.input(input));
    ++input;
  }
  return gradients;
}

// The gradient `g` of z = f(x, y), taken back to x and to y.
// NOLINTBEGIN(bugprone-macro-parentheses): the bodies of lambdas.
#define RUNNEL_PARTIALS(name, for_x, for_y)                                           \
  RUNNEL_GRADIENT(name, [](S s, Op op, Dy dz) {                                       \
    [[maybe_unused]] const Output x = op.input(0), y = op.input(1), z = op.output(0); \
    Value g = dz[0];                                                                  \
    return ForOperands(s, op, {[&] { return for_x; }, [&] { return for_y; }});        \
  })
// NOLINTEND(bugprone-macro-parentheses)

// Zero where the logarithm does not exist, as the ops that use it are where x is zero.
Output LogWhereDefined(S s, Value y) { return ops::Log(s, ops::SelectV2(s, y > 0, y, 1)); }

RUNNEL_PARTIALS("Add", g, g);
RUNNEL_PARTIALS("AddV2", g, g);
RUNNEL_PARTIALS("Mul", g* Conjugate(s, y), g* Conjugate(s, x));
RUNNEL_PARTIALS("MulNoNan", ops::MulNoNan(s, g, y), ops::MulNoNan(s, x, g));
RUNNEL_PARTIALS("Div", g / y, -g* z / y);
RUNNEL_PARTIALS("RealDiv", g / Conjugate(s, y), -g* Conjugate(s, z) / Conjugate(s, y));
RUNNEL_PARTIALS("DivNoNan", ops::DivNoNan(s, g, y), ops::DivNoNan(s, -g* z, y));
RUNNEL_PARTIALS("FloorMod", g, -g* ops::FloorDiv(s, x, y));
RUNNEL_PARTIALS("SquaredDifference", g*((x - y) * 2), g*((y - x) * 2));
RUNNEL_PARTIALS("Atan2", g* y / (x * x + y * y), -g* x / (x * x + y * y));
RUNNEL_PARTIALS("Pow", g * y * ops::Pow(s, x, ops::SelectV2(s, y == 0, y, y - 1)),
                g * z * LogWhereDefined(s, x));
RUNNEL_PARTIALS("Xdivy", ops::DivNoNan(s, g, y), -g* ops::Xdivy(s, x, y* y));
RUNNEL_PARTIALS("Xlogy", g* LogWhereDefined(s, y), g* ops::Xdivy(s, x, y));
RUNNEL_PARTIALS("Xlog1py", g* ops::Log1p(s, ops::SelectV2(s, y > -1, y, 0)),
                g* ops::Xdivy(s, x, y + 1));
// A tie goes to the first operand.
RUNNEL_PARTIALS("Maximum", ops::SelectV2(s, x >= y, g, 0), ops::SelectV2(s, x >= y, 0, g));
RUNNEL_PARTIALS("Minimum", ops::SelectV2(s, x <= y, g, 0), ops::SelectV2(s, x <= y, 0, g));

// A broadcast operand is smaller than the result, so its gradient is negated after the sum.
RUNNEL_GRADIENT("Sub", [](S s, Op op, Dy dz) {
  Outputs gradients = ForOperands(s, op, {[&] { return dz[0]; }, [&] { return dz[0]; }});
  if (IsWanted(1)) gradients[1] = -gradients[1];
  return gradients;
});

RUNNEL_GRADIENT("AddN", [](S, Op op, Dy dy) { return Outputs(op.num_inputs(), dy[0]); });

RUNNEL_GRADIENT("SelectV2", [](S s, Op op, Dy dy) {
  return ForOperands(s, op,
                     {[&] { return ops::SelectV2(s, op.input(0), dy[0], 0); },
                      [&] { return ops::SelectV2(s, op.input(0), 0, dy[0]); }});
});

RUNNEL_GRADIENT("Select", [](S s, Op op, Dy dy) -> Outputs {
  const Output zeros = ops::ZerosLike(s, dy[0]);
  return {{}, ops::Select(s, op.input(0), dy[0], zeros), ops::Select(s, op.input(0), zeros, dy[0])};
});

RUNNEL_GRADIENT("ClipByValue", [](S s, Op op, Dy dy) {
  const Output below = op.input(0) < op.input(1);
  const Output above = op.input(0) > op.input(2);
  return ForOperands(s, op,
                     {[&] { return ops::SelectV2(s, ops::LogicalOr(s, below, above), 0, dy[0]); },
                      [&] { return ops::SelectV2(s, below, dy[0], 0); },
                      [&] { return ops::SelectV2(s, above, dy[0], 0); }});
});

}  // namespace
}  // namespace runnel::gradients
