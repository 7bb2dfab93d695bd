// Ops that bring values into a graph, or hand them on unchanged.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void PassThrough(OpBuilder& op) {
  op.With(OneInputOfAnyType).Trait(OpTrait::kView).ShapeFn(ForwardFirstInput);
}

void Like(OpBuilder& op) {
  op.Input("x: T").Output("y: T").Attr("T: type").ShapeFn(SameAsFirstInput);
}

RUNNEL_OP("Placeholder")
    .Doc("A value that each run feeds. In `shape`, -1 stands for any size.")
    .Output("output: dtype")
    .Attr("dtype: type")
    .Attr("shape: shape = unknown")
    .Trait(OpTrait::kFed)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.attrs().Get<Shape>("shape")}); });

RUNNEL_OP("PlaceholderWithDefault")
    .Doc("A value that a run may feed, and that is `input` otherwise.")
    .Input("input: dtype")
    .Output("output: dtype")
    .Attr("dtype: type")
    .Attr("shape: shape")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, c.attrs().Get<Shape>("shape"));
      return RequireShape(c, 0, c.attrs().Get<Shape>("shape"));
    });

RUNNEL_OP("Identity")
    .Doc("The input, unchanged and not copied.")
    .With(PassThrough)
    .Trait(OpRole::kIdentity);
RUNNEL_OP("Snapshot")
    .Doc("The input. No later write can change a value, so it is not copied.")
    .With(PassThrough);
RUNNEL_OP("StopGradient").Doc("The input, which gradients treat as a constant.").With(PassThrough);
RUNNEL_OP("PreventGradient")
    .Doc("The input. Asking for a gradient through it is an error.")
    .With(PassThrough)
    .Attr("message: string = ''");

RUNNEL_OP("IdentityN")
    .Doc("The inputs, unchanged and not copied.")
    .Input("input: T")
    .Output("output: T")
    .Attr("T: list(type)")
    .ShapeFn([](ShapeContext& c) {
      for (int i = 0; i < c.num_inputs(); ++i) c.Forward(i, i);
      return OkStatus();
    });

RUNNEL_OP("EnsureShape")
    .Doc("The input, which must have a shape that `shape` admits.")
    .With(OneInputOfAnyType)
    .Attr("shape: shape")
    .Trait(OpTrait::kView)
    .ShapeFn([](ShapeContext& c) {
      Shape shape = c.attrs().Get<Shape>("shape");
      RUNNEL_RETURN_IF_ERROR(c.Merge(0, shape));
      c.Forward(0, 0);
      return c.SetOutputs({shape});
    });

RUNNEL_OP("CheckNumerics")
    .Doc("The input. If it holds a NaN or an infinity, the run fails with `message`.")
    .Input("tensor: T")
    .Output("output: T")
    .Attr("T: {half, bfloat16, float, double}")
    .Attr("message: string")
    .Trait(OpTrait::kSideEffect)
    .ShapeFn(SameAsFirstInput);

RUNNEL_OP("Fill")
    .Doc("A tensor of shape `dims` whose every element is `value`.")
    .Input("dims: index_type")
    .Input("value: T")
    .Output("output: T")
    .Attr("T: type")
    .Attr("index_type: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(1));
      return SpeltByFirstInput(c);
    });

RUNNEL_OP("Empty")
    .Doc("A tensor of that shape. It holds zeros, whatever `init` says.")
    .Input("shape: int32")
    .Output("output: dtype")
    .Attr("dtype: type")
    .Attr("init: bool = false")
    .ShapeFn(SpeltByFirstInput);

RUNNEL_OP("ZerosLike").Doc("Zeros with the type and shape of `x`.").With(Like);
RUNNEL_OP("OnesLike").Doc("Ones with the type and shape of `x`.").With(Like);

RUNNEL_OP("OneHot")
    .Doc(
        "Adds a dimension of size `depth` at `axis`, with `on_value` at each index and `off_value` "
        "elsewhere. An index out of range turns nothing on.")
    .Input("indices: TI")
    .Input("depth: int32")
    .Input("on_value: T")
    .Input("off_value: T")
    .Output("output: T")
    .Attr("axis: int >= -1 = -1")
    .Attr("T: type")
    .Attr("TI: {uint8, int8, int32, int64} = DT_INT64")
    .Trait(OpTrait::kWidened)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t depth, SizeFromInput(c, 1));
      RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 2, 4));
      if (!c.shape(0).has_rank()) return OkStatus();
      RUNNEL_ASSIGN_OR_RETURN(const int axis,
                              ResolveAxis(c.attrs().Get<int64_t>("axis"), c.shape(0).rank() + 1));
      return c.SetOutputs({InsertDim(c.shape(0), axis, depth)});
    });

}  // namespace
}  // namespace runnel
