// Ops that decide what else runs.

#include "runnel/core/graph/function_shapes.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

Status SetResults(ShapeContext& c, StatusOr<std::vector<ValueInfo>> results) {
  RUNNEL_RETURN_IF_ERROR(results.status());
  std::vector<ValueInfo>& outputs = c.call().result.outputs;
  if (!std::ranges::equal(outputs, *results, {}, &ValueInfo::dtype, &ValueInfo::dtype)) {
    return InvalidArgument("the function's results do not have the types that the node declares");
  }
  outputs = std::move(*results);
  return OkStatus();
}

void Results(OpBuilder& op) {
  op.Output("output: Tout")
      .Attr("Tin: list(type)")
      .Attr("Tout: list(type)")
      .Trait(OpTrait::kCustomWrapper);
}

RUNNEL_OP("NoOp")
    .Doc("Does nothing. Running it runs its control inputs.")
    .Trait(OpRole::kNoOp)
    .ShapeFn(NoOutputs);

RUNNEL_OP("Assert")
    .Doc("Fails the run with INVALID_ARGUMENT, showing `data`, unless `condition` holds.")
    .Input("condition: bool")
    .Input("data: T")
    .Attr("T: list(type)")
    .Attr("summarize: int = 3")
    .Trait(OpTrait::kSideEffect)
    .ShapeFn([](ShapeContext& c) { return c.RequireScalar(0); });

void Call(OpBuilder& op) {
  op.Input("args: Tin")
      .With(Results)
      .Attr("f: func")
      .Trait(OpTrait::kCall)
      .ShapeFn([](ShapeContext& c) {
        return SetResults(
            c, InferResults(*c.attrs().Get<FunctionPtr>("f"), c.call().SettledInputs(0)));
      });
}

RUNNEL_OP("PartitionedCall").Doc("Calls the function `f`. Its wrapper is `ops::Call`.").With(Call);
RUNNEL_OP("StatefulPartitionedCall").Doc("The same as PartitionedCall.").With(Call);

void If(OpBuilder& op) {
  op.Input("cond: Tcond")
      .Input("input: Tin")
      .With(Results)
      .Attr("Tcond: type")
      .Attr("then_branch: func")
      .Attr("else_branch: func")
      .Trait(OpRole::kIf)
      .ShapeFn([](ShapeContext& c) {
        std::vector branches = {c.attrs().Get<FunctionPtr>("then_branch"),
                                c.attrs().Get<FunctionPtr>("else_branch")};
        const StatusOr<bool> holds = c.call().input(0).constant.scalar<bool>();
        const bool agree = DTypesOf(branches[0]->results) == DTypesOf(branches[1]->results);
        if (agree && holds.ok() && c.shape(0).rank() == 0 && !c.call().values_vary)
          branches = {branches[*holds ? 0 : 1]};
        return SetResults(c, InferBranches(branches, c.call().SettledInputs(1)));
      });
}

RUNNEL_OP("If")
    .Doc(
        "Calls one of two functions. A scalar `cond` holds unless it is zero or empty, and any "
        "other unless it has no elements.")
    .With(If);
RUNNEL_OP("StatelessIf").Doc("The same as If.").With(If);

void Case(OpBuilder& op) {
  op.Input("branch_index: int32")
      .Input("input: Tin")
      .With(Results)
      .Attr("branches: list(func)")
      .Trait(OpRole::kCase)
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
        return SetResults(c, InferBranches(c.attrs().Get<std::vector<FunctionPtr>>("branches"),
                                           c.call().SettledInputs(1)));
      });
}

RUNNEL_OP("Case")
    .Doc("Calls the branch of that index, or the last if it is out of range.")
    .With(Case);
RUNNEL_OP("StatelessCase").Doc("The same as Case.").With(Case);

void While(OpBuilder& op) {
  op.Input("input: T")
      .Output("output: T")
      .Attr("T: list(type)")
      .Attr("cond: func")
      .Attr("body: func")
      .Trait(OpRole::kLoop)
      .Trait(OpTrait::kCustomWrapper)
      .ShapeFn([](ShapeContext& c) {
        return SetResults(
            c, InferLoopVariables(*c.attrs().Get<FunctionPtr>("cond"),
                                  *c.attrs().Get<FunctionPtr>("body"), c.call().SettledInputs(0)));
      });
}

RUNNEL_OP("While")
    .Doc("Replaces the values with `body` of them for as long as `cond` of them holds.")
    .With(While);
RUNNEL_OP("StatelessWhile").Doc("The same as While.").With(While);

RUNNEL_OP("_WithGradient")
    .Doc(
        "Hands on its inputs: results, then what they were computed from, then what `backward` "
        "captured.")
    .Input("input: T")
    .Output("output: T")
    .Attr("T: list(type)")
    .Attr("results: int")
    .Attr("gradients_for: list(int)")
    .Attr("backward: func")
    .Trait(OpTrait::kCustomWrapper)
    .ShapeFn([](ShapeContext& c) { return SetResults(c, c.call().SettledInputs(0)); });

// The gradient of a branch is given the values inside that branch, which the other does not have.

RUNNEL_OP("FakeParam")
    .Doc("A value that is never used, which one branch returns where another returns a real one.")
    .Output("output: dtype")
    .Attr("dtype: type")
    .Attr("shape: shape")
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.attrs().Get<Shape>("shape")}); });

RUNNEL_OP("OptionalFromValue")
    .Doc("An optional that holds the tensors.")
    .Input("components: Toutput_types")
    .Output("optional: variant")
    .Attr("Toutput_types: list(type)")
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({{}}); });

RUNNEL_OP("OptionalNone")
    .Doc("An optional that holds nothing.")
    .Output("optional: variant")
    .ShapeFn(AllScalars);
RUNNEL_OP("OptionalHasValue")
    .Doc("Whether the optional holds tensors.")
    .Input("optional: variant")
    .Output("has_value: bool")
    .ShapeFn(AllScalars);

RUNNEL_OP("OptionalGetValue")
    .Doc("The tensors that the optional holds.")
    .Input("optional: variant")
    .Output("components: output_types")
    .Attr("output_types: list(type)")
    .Attr("output_shapes: list(shape)")
    .ShapeFn([](ShapeContext& c) {
      const auto& shapes = c.attrs().Get<std::vector<Shape>>("output_shapes");
      if (std::ssize(shapes) != c.num_outputs())
        return InvalidArgument("each output needs a shape");
      for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, shapes[i]);
      return c.RequireScalar(0);
    });

}  // namespace
}  // namespace runnel
