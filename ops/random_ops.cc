// Random numbers. Those of the stateless ops are a pure function of a seed, so that a run can be
// repeated or resumed, and are TensorFlow's own.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void RealDType(OpBuilder& op) {
  op.Output("output: dtype").Attr("dtype: {half, bfloat16, float, double} = DT_FLOAT");
}

void Bounded(OpBuilder& op) {
  op.Input("minval: dtype")
      .Input("maxval: dtype")
      .Output("output: dtype")
      .Attr("dtype: {int32, int64, uint32, uint64}");
}

void Seed(OpBuilder& op) { op.Input("seed: Tseed").Attr("Tseed: {int32, int64} = DT_INT64"); }

void Seeded(OpBuilder& op) {
  op.Input("shape: T").With(Seed).Attr("T: {int32, int64} = DT_INT32").ShapeFn([](ShapeContext& c) {
    RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {2}));
    RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 2, c.num_inputs()));
    return SpeltByFirstInput(c);
  });
}

RUNNEL_OP("StatelessRandomUniform")
    .Doc("Uniform numbers in [0, 1), decided by the two integers of `seed`.")
    .With(Seeded)
    .With(RealDType);
RUNNEL_OP("StatelessRandomNormal")
    .Doc("Normal numbers of mean 0 and variance 1, decided by the two integers of `seed`.")
    .With(Seeded)
    .With(RealDType);
RUNNEL_OP("StatelessTruncatedNormal")
    .Doc("StatelessRandomNormal, drawing again those beyond -2 and 2.")
    .With(Seeded)
    .With(RealDType);
RUNNEL_OP("StatelessRandomUniformInt")
    .Doc("Integers in [minval, maxval), decided by the two integers of `seed`.")
    .With(Seeded)
    .With(Bounded);

void KeyAndCounter(OpBuilder& op) {
  op.With(Seed).Output("key: uint64").Output("counter: uint64").ShapeFn([](ShapeContext& c) {
    if (c.num_outputs() > 2) c.SetOutput(2, {});
    RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, {2}));
    return c.SetOutputs({{1}, {2}});
  });
}

RUNNEL_OP("StatelessRandomGetKeyCounter")
    .Doc("The key and the counter of the stream that a seed stands for.")
    .With(KeyAndCounter);
RUNNEL_OP("StatelessRandomGetKeyCounterAlg")
    .Doc("StatelessRandomGetKeyCounter and StatelessRandomGetAlg in one.")
    .With(KeyAndCounter)
    .Output("alg: int32");

RUNNEL_OP("StatelessRandomGetAlg")
    .Doc("1, the number of the Philox algorithm.")
    .Output("alg: int32")
    .Trait(OpTrait::kInferred)
    .ShapeFn([](ShapeContext& c) { return SetIntegerOutput(c, 0, {}, Integers{1}); });

void Keyed(OpBuilder& op) {
  op.Input("shape: Tshape")
      .Input("key: uint64")
      .Input("counter: uint64")
      .Input("alg: int32")
      .Attr("Tshape: {int32, int64} = DT_INT32")
      .ShapeFn([](ShapeContext& c) {
        Dim counter;
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {1}));
        RUNNEL_RETURN_IF_ERROR(c.Match(2, {&counter}));
        if (counter.known() && counter < 2)
          return InvalidArgument("the counter must have two numbers");
        RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 3, c.num_inputs()));
        return SpeltByFirstInput(c);
      });
}

RUNNEL_OP("StatelessRandomUniformV2")
    .Doc("StatelessRandomUniform, from a key and a counter. `alg` must be 1 (Philox) or 3 (any).")
    .With(Keyed)
    .With(RealDType);
RUNNEL_OP("StatelessRandomNormalV2")
    .Doc("StatelessRandomNormal, from a key and a counter.")
    .With(Keyed)
    .With(RealDType);
RUNNEL_OP("StatelessTruncatedNormalV2")
    .Doc("StatelessTruncatedNormal, from a key and a counter.")
    .With(Keyed)
    .With(RealDType);
RUNNEL_OP("StatelessRandomUniformIntV2")
    .Doc("StatelessRandomUniformInt, from a key and a counter.")
    .With(Keyed)
    .With(Bounded);
RUNNEL_OP("StatelessRandomUniformFullIntV2")
    .Doc("Integers of any value, from a key and a counter.")
    .With(Keyed)
    .Output("output: dtype")
    .Attr("dtype: {int32, int64, uint32, uint64} = DT_UINT64");

RUNNEL_OP("RngReadAndSkip")
    .Doc(
        "The counter and the key that a variable holds. It then moves the counter past `delta` "
        "numbers.")
    .Input("resource: resource")
    .Input("alg: int32")
    .Input("delta: uint64")
    .Output("value: int64")
    .Writes("resource")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {3});
      return RequireScalars(c, 0, 3);
    });

void Stateful(OpBuilder& op) {
  op.Attr("seed: int = 0").Attr("seed2: int = 0").Trait(OpTrait::kStateful);
}

void Fresh(OpBuilder& op) {
  op.Input("shape: T").Attr("T: {int32, int64}").With(Stateful).ShapeFn([](ShapeContext& c) {
    RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 1, c.num_inputs()));
    return SpeltByFirstInput(c);
  });
}

RUNNEL_OP("RandomUniform")
    .Doc(
        "New uniform numbers in [0, 1) on each run. They follow the two seeds, or if both "
        "are 0, the Scope's. A checkpoint holds how far the op has drawn.")
    .With(Fresh)
    .With(RealDType);
RUNNEL_OP("RandomStandardNormal")
    .Doc("RandomUniform, for normal numbers of mean 0 and variance 1.")
    .With(Fresh)
    .With(RealDType);
RUNNEL_OP("TruncatedNormal")
    .Doc("RandomStandardNormal, drawing again those beyond -2 and 2.")
    .With(Fresh)
    .With(RealDType);
RUNNEL_OP("RandomUniformInt")
    .Doc("RandomUniform, for integers in [minval, maxval).")
    .With(Fresh)
    .Input("minval: Tout")
    .Input("maxval: Tout")
    .Output("output: Tout")
    .Attr("Tout: {int32, int64}");
RUNNEL_OP("RandomShuffle")
    .Doc("The rows in a new order on each run, seeded as RandomUniform is.")
    .Input("value: T")
    .Output("output: T")
    .Attr("T: type")
    .With(Stateful)
    .ShapeFn(SameAsFirstInput);

void DrawsForEach(OpBuilder& op) {
  op.Input("shape: S").Attr("S: {int32, int64}").With(Stateful).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape draws, c.ShapeFromValue(0));
    return c.SetOutputs({ConcatShapes(draws, c.shape(1))});
  });
}

RUNNEL_OP("RandomGamma")
    .Doc(
        "Draws from the gamma distribution of each `alpha`, seeded as RandomUniform is. The "
        "result's shape is `shape` followed by that of `alpha`.")
    .With(DrawsForEach)
    .Input("alpha: T")
    .Output("output: T")
    .Attr("T: {half, float, double}");
RUNNEL_OP("RandomPoissonV2")
    .Doc("RandomGamma, for the Poisson distribution of each `rate`.")
    .With(DrawsForEach)
    .Input("rate: R")
    .Output("output: dtype")
    .Attr("R: {half, float, double, int32, int64} = DT_DOUBLE")
    .Attr("dtype: {half, float, double, int32, int64} = DT_INT64");

RUNNEL_OP("_RandomPositions")
    .Doc("A row for each stream of the stateful ops that has drawn: its number, and how far.")
    .Output("positions: int64")
    .Trait(OpTrait::kSideEffect)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({{kUnknownDim, 2}}); });
RUNNEL_OP("_SetRandomPositions")
    .Doc("Takes each stream to the furthest position that is listed for it, or else to its start.")
    .Input("positions: int64")
    .Trait(OpTrait::kSideEffect)
    .ShapeFn([](ShapeContext& c) { return RequireShape(c, 0, {kUnknownDim, 2}); });

void Categorical(OpBuilder& op) {
  op.Input("logits: T")
      .Input("num_samples: int32")
      .Output("output: output_dtype")
      .With(FloatingT)
      .Attr("output_dtype: {int32, int64} = DT_INT64")
      .ShapeFn([](ShapeContext& c) {
        Dim batch, classes;
        RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &classes}));
        if (classes == 0) return InvalidArgument("there must be a class to draw");
        if (c.num_inputs() > 2) RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, {2}));
        RUNNEL_ASSIGN_OR_RETURN(const int64_t samples, SizeFromInput(c, 1));
        return c.SetOutputs({{batch, samples}});
      });
}

RUNNEL_OP("StatelessMultinomial")
    .Doc("For each row, classes drawn from the softmax of its logits, decided by `seed`.")
    .With(Categorical)
    .With(Seed);
RUNNEL_OP("Multinomial")
    .Doc("StatelessMultinomial, with new draws on each run, seeded as RandomUniform is.")
    .With(Categorical)
    .With(Stateful);

}  // namespace
}  // namespace runnel
