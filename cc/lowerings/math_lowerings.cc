#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;

RUNNEL_LOWERING("SquaredDifference", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::Square(s, ops::Sub(s, op.input(0), op.input(1)))};
});

RUNNEL_LOWERING("L2Loss", [](const Scope& s, const Operation& op) -> Outputs {
  const Output squares = ops::Square(s, ops::Reshape(s, op.input(0), {-1}));
  return {ops::Mul(s, ops::Sum(s, squares, 0), 0.5)};
});

}  // namespace
}  // namespace runnel
