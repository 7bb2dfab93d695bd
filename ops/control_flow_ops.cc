// Ops that decide what else runs.

#include "runnel/core/graph/loop_shapes.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("NoOp").Doc("Does nothing. Running it runs its control inputs.").ShapeFn(NoOutputs);

RUNNEL_OP("While")
    .Doc("Replaces the values with `body` of them for as long as `cond` of them holds.")
    .Input("input: T")
    .Output("output: T")
    .Attr("T: list(type)")
    .Attr("cond: func")
    .Attr("body: func")
    .Trait(OpTrait::kCustomWrapper)
    .ShapeFn([](ShapeContext& c) {
      using Function = std::shared_ptr<const FunctionBody>;
      RUNNEL_ASSIGN_OR_RETURN(
          c.call().result.outputs,
          InferLoopVariables(*c.attrs().Get<Function>("cond"), *c.attrs().Get<Function>("body"),
                             c.call().inputs));
      return OkStatus();
    });

}  // namespace
}  // namespace runnel
