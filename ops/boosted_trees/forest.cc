// A forest that is given as tensors, and so needs no resource.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("RunnelTreeEnsemble")
    .Doc(
        "Each row's scores, from the leaves that it reaches. A root or a child is split i as i, or "
        "leaf i as -1 - i. A split leads to its first child if its feature is within its two "
        "`bounds`, where NaN is less than any number. Leaf i has the `targets` and `weights` from "
        "`leaves[i]` up to `leaves[i + 1]`. A target that gets no weight is 0.")
    .Input("x: T")
    .Input("roots: int64")
    .Input("features: int64")
    .Input("bounds: T")
    .Input("children: int64")
    .Input("leaves: int64")
    .Input("targets: int64")
    .Input("weights: T")
    .Output("scores: T")
    .Attr("num_targets: int >= 1")
    .Attr("aggregate: {'SUM', 'MIN', 'MAX'} = 'SUM'")
    .Attr("T: {float, double}")
    .ShapeFn([](ShapeContext& c) {
      Dim rows;
      Dim columns;
      Dim splits;
      Dim votes;
      Dim two = 2;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&rows, &columns}));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {kUnknownDim}));
      RUNNEL_RETURN_IF_ERROR(c.Match(2, {&splits}));
      RUNNEL_RETURN_IF_ERROR(c.Match(3, {&splits, &two}));
      RUNNEL_RETURN_IF_ERROR(c.Match(4, {&splits, &two}));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 5, {kUnknownDim}));
      RUNNEL_RETURN_IF_ERROR(c.Match(6, {&votes}));
      RUNNEL_RETURN_IF_ERROR(c.Match(7, {&votes}));
      return c.SetOutputs({{rows, c.attrs().Get<int64_t>("num_targets")}});
    });

}  // namespace
}  // namespace runnel
