#include "cc/nn/kernels/lstm_rows.h"

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cc/nn/kernels/lstm_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::nn::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using simd::HWY_NAMESPACE::ForEachVector;
using simd::HWY_NAMESPACE::HyperbolicTangent;
using simd::HWY_NAMESPACE::Logistic;
using Vector = hn::Vec<hn::ScalableTag<float>>;

// The derivatives, from the functions' values.
HWY_INLINE Vector LogisticSlope(Vector y) { return hn::NegMulAdd(y, y, y); }
HWY_INLINE Vector TanhSlope(Vector y) {
  return hn::NegMulAdd(y, y, hn::Set(hn::ScalableTag<float>(), 1));
}

// Short loops, since the CPU can overlap only so many turns, and each ends in a slow division.
void OwnLstmCell(int64_t units, float* gates, const float* cell, float* next_hidden,
                 float* next_cell) {
  const auto open = [](float* gate, int64_t count) HWY_ATTR {
    ForEachVector<float>(
        count, [=](auto lanes) HWY_ATTR { lanes.Store(Logistic(lanes.Load(gate)), gate); });
  };
  open(gates, 2 * units);
  open(gates + 3 * units, units);
  ForEachVector<float>(units, [=](auto lanes) HWY_ATTR {
    const Vector candidate = HyperbolicTangent(lanes.Load(gates + 2 * units));
    lanes.Store(candidate, gates + 2 * units);
    lanes.Store(hn::MulAdd(lanes.Load(gates + units), lanes.Load(cell),
                           hn::Mul(lanes.Load(gates), candidate)),
                next_cell);
  });
  ForEachVector<float>(units, [=](auto lanes) HWY_ATTR {
    lanes.Store(hn::Mul(lanes.Load(gates + 3 * units), HyperbolicTangent(lanes.Load(next_cell))),
                next_hidden);
  });
}

void OwnLstmCellGrad(int64_t units, const float* gates, const float* cell, const float* d_output,
                     const float* d_hidden, float* d_cell, float* d_gates) {
  ForEachVector<float>(units, [=](auto lanes) HWY_ATTR {
    const Vector input = lanes.Load(gates);
    const Vector forget = lanes.Load(gates + units);
    const Vector candidate = lanes.Load(gates + 2 * units);
    const Vector output = lanes.Load(gates + 3 * units);
    const Vector old = lanes.Load(cell);
    const Vector squashed = HyperbolicTangent(hn::MulAdd(forget, old, hn::Mul(input, candidate)));
    const Vector dh = hn::Add(lanes.Load(d_output), lanes.Load(d_hidden));
    const Vector dc = hn::MulAdd(hn::Mul(dh, output), TanhSlope(squashed), lanes.Load(d_cell));
    lanes.Store(hn::Mul(hn::Mul(dc, candidate), LogisticSlope(input)), d_gates);
    lanes.Store(hn::Mul(hn::Mul(dc, old), LogisticSlope(forget)), d_gates + units);
    lanes.Store(hn::Mul(hn::Mul(dc, input), TanhSlope(candidate)), d_gates + 2 * units);
    lanes.Store(hn::Mul(hn::Mul(dh, squashed), LogisticSlope(output)), d_gates + 3 * units);
    lanes.Store(hn::Mul(dc, forget), d_cell);
  });
}

}  // namespace
}  // namespace runnel::nn::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::nn::kernels {

HWY_EXPORT(OwnLstmCell);
HWY_EXPORT(OwnLstmCellGrad);

void LstmCell(int64_t units, float* gates, const float* cell, float* next_hidden,
              float* next_cell) {
  HWY_DYNAMIC_DISPATCH(OwnLstmCell)(units, gates, cell, next_hidden, next_cell);
}

void LstmCellGrad(int64_t units, const float* gates, const float* cell, const float* d_output,
                  const float* d_hidden, float* d_cell, float* d_gates) {
  HWY_DYNAMIC_DISPATCH(OwnLstmCellGrad)(units, gates, cell, d_output, d_hidden, d_cell, d_gates);
}

}  // namespace runnel::nn::kernels
#endif
