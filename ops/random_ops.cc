// Random numbers that are a pure function of a seed, so that a run can be repeated or resumed.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Seeded(OpBuilder& op) {
  op.Input("shape: T")
      .Input("seed: Tseed")
      .Output("output: dtype")
      .Attr("dtype: {half, bfloat16, float, double} = DT_FLOAT")
      .Attr("T: {int32, int64} = DT_INT32")
      .Attr("Tseed: {int32, int64} = DT_INT64")
      .ShapeFn([](ShapeContext& c) {
        Dim two = 2;
        RUNNEL_RETURN_IF_ERROR(c.Match(1, {&two}));
        return SpeltByFirstInput(c);
      });
}

RUNNEL_OP("StatelessRandomUniform")
    .Doc("Uniform numbers in [0, 1), decided by the two integers of `seed`.")
    .With(Seeded);

RUNNEL_OP("StatelessRandomNormal")
    .Doc("Normal numbers of mean 0 and variance 1, decided by the two integers of `seed`.")
    .With(Seeded);

}  // namespace
}  // namespace runnel
