// Ops that all the ranks of an MPI job run together. TensorFlow lacks them.

#include "runnel/core/base/errors.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Reducing(OpBuilder& op) {
  op.Attr("T: {float, double, int32, int64}")
      .Attr("reduction: {'sum', 'mean', 'min', 'max'} = 'sum'")
      .Trait(OpTrait::kSideEffect)
      .ShapeFn([](ShapeContext& c) {
        if (c.attrs().Get<std::string>("reduction") == "mean" && !IsFloating(c.dtype(0)))
          return InvalidArgument("a mean needs float or double");
        for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, c.shape(i));
        return OkStatus();
      });
}

RUNNEL_OP("RunnelAllReduce")
    .Doc("Combines the tensors of all ranks, element by element. Each rank gets the result.")
    .Input("input: T")
    .Output("output: T")
    .With(Reducing);

RUNNEL_OP("RunnelAllReduceN")
    .Doc("AllReduce of each input, in one exchange.")
    .Input("inputs: N * T")
    .Output("outputs: N * T")
    .Attr("N: int >= 1")
    .With(Reducing);

void Copying(OpBuilder& op) {
  op.Input("input: T").Output("output: T").Attr("T: type").Trait(OpTrait::kSideEffect);
}

Status RequirePlain(const ShapeContext& c) {
  return IsTriviallyCopyable(c.dtype(0))
             ? OkStatus()
             : InvalidArgument("ranks exchange numbers and bools, not ", c.dtype(0));
}

RUNNEL_OP("RunnelBroadcast")
    .Doc("Gives each rank the tensor of the rank `root`. The inputs of all must have one shape.")
    .With(Copying)
    .Attr("root: int >= 0 = 0")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequirePlain(c));
      return SameAsFirstInput(c);
    });

RUNNEL_OP("RunnelAllGather")
    .Doc(
        "Joins the tensors of all ranks, in order, along their first dimension, in which they may "
        "differ. The result may have up to 2 GiB.")
    .With(Copying)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequirePlain(c));
      if (c.shape(0).rank() == 0) return InvalidArgument("a scalar has no rows to gather");
      return c.SetOutputs({c.shape(0).has_rank() ? WithDim(c.shape(0), 0, -1) : c.shape(0)});
    });

}  // namespace
}  // namespace runnel
