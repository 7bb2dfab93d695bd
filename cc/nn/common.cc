#include "runnel/cc/nn/common.h"

#include "runnel/cc/ops/random_ops.h"

namespace runnel::nn::internal {

Output SizeOf(const Scope& s, const Output& x, int axis) {
  const int64_t known = x.shape().dim(axis);
  return known >= 0 ? s.AsOutput(known, DType::kInt32) : ops::Shape(s, x)[axis];
}

Output Project(const Scope& s, Weights& weights, const std::string& name, const Output& x,
               int64_t inputs, int64_t units, const Initializer& initializer) {
  const Variable kernel = weights.Get(s, name + "kernel", x, {inputs, units}, initializer);
  return x.shape().rank() == 2 ? ops::MatMul(s, x, kernel) : ops::BatchMatMulV2(s, x, kernel);
}

Output AddBias(const Scope& s, Weights& weights, const std::string& name, const Output& x,
               int64_t units) {
  return ops::BiasAdd(s, x, weights.Get(s, name + "bias", x, {units}, Constant(0)));
}

Output Drop(const Scope& s, Weights& weights, const Output& x, double rate, const Mode& mode) {
  if (!(rate >= 0 && rate < 1)) return Mistake(s, "a dropout rate must be in [0, 1), not ", rate);
  if (!mode.training || rate == 0 || !x.ok()) return x;
  const Output draws = ops::StatelessRandomUniform(s, ops::Shape(s, x), weights.NextSeed(s));
  return ops::SelectV2(s, draws >= rate, x * (1 / (1 - rate)), 0);
}

}  // namespace runnel::nn::internal
