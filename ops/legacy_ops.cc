// Ops, most of them TensorFlow 1's, that importing turns into others before any shape is inferred.
// They are defined so that their outputs have names, and so that they are listed and documented.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Legacy(OpBuilder& op) { op.Trait(OpTrait::kLegacy).ShapeFn(NoOutputs); }
void Typed(OpBuilder& op) { op.Attr("T: type").With(Legacy); }
void PassesData(OpBuilder& op) { op.Input("data: T").Output("output: T").With(Typed); }

void Switch(OpBuilder& op) {
  op.Input("data: T")
      .Input("pred: bool")
      .Output("output_false: T")
      .Output("output_true: T")
      .With(Typed);
}
void Merge(OpBuilder& op) {
  op.Input("inputs: N * T")
      .Output("output: T")
      .Output("value_index: int32")
      .Attr("N: int >= 1")
      .With(Typed);
}
void Enter(OpBuilder& op) {
  op.With(PassesData).Attr("frame_name: string").Attr("is_constant: bool = false");
}

RUNNEL_OP("Switch")
    .Doc("Sends a value into a branch or a loop's body. It becomes part of an If or a While.")
    .With(Switch);
RUNNEL_OP("Merge")
    .Doc("The value of whichever branch ran. It becomes part of an If or a While.")
    .With(Merge);
RUNNEL_OP("Enter").Doc("Brings a value into a loop. It becomes part of a While.").With(Enter);
RUNNEL_OP("Exit").Doc("Takes a value out of a loop. It becomes part of a While.").With(PassesData);
RUNNEL_OP("NextIteration")
    .Doc("Hands a value to a loop's next iteration. It becomes part of a While.")
    .With(PassesData);
RUNNEL_OP("LoopCond")
    .Doc("Marks a loop's condition. It becomes part of a While.")
    .Input("input: bool")
    .Output("output: bool")
    .With(Legacy);

RUNNEL_OP("RefSwitch").Doc("Switch, for a reference.").With(Switch);
RUNNEL_OP("RefMerge").Doc("Merge, for references.").With(Merge);
RUNNEL_OP("RefEnter").Doc("Enter, for a reference.").With(Enter);
RUNNEL_OP("RefExit").Doc("Exit, for a reference.").With(PassesData);
RUNNEL_OP("RefNextIteration").Doc("NextIteration, for a reference.").With(PassesData);
RUNNEL_OP("RefIdentity").Doc("Identity, for a reference.").With(OneInputOfAnyType).With(Legacy);

void Variable(OpBuilder& op) {
  op.Output("ref: dtype")
      .Attr("shape: shape")
      .Attr("dtype: type")
      .Attr("container: string = ''")
      .Attr("shared_name: string = ''")
      .With(Legacy);
}

RUNNEL_OP("VariableV2")
    .Doc("A reference to a variable. It becomes a VarHandleOp, which each user reads.")
    .With(Variable);
RUNNEL_OP("Variable").Doc("VariableV2, for which a scalar's shape means any.").With(Variable);
RUNNEL_OP("IsVariableInitialized")
    .Doc("VarIsInitializedOp, for a reference.")
    .Input("ref: dtype")
    .Output("is_initialized: bool")
    .Attr("dtype: type")
    .With(Legacy);

void Assignment(OpBuilder& op) {
  op.Input("ref: T").Input("value: T").Output("output_ref: T").With(Typed);
}

RUNNEL_OP("Assign")
    .Doc("AssignVariableOp, for a reference.")
    .With(Assignment)
    .Attr("validate_shape: bool = true");
RUNNEL_OP("AssignAdd").Doc("AssignAddVariableOp, for a reference.").With(Assignment);
RUNNEL_OP("AssignSub").Doc("AssignSubVariableOp, for a reference.").With(Assignment);

void Scatter(OpBuilder& op) {
  op.Input("ref: T")
      .Input("indices: Tindices")
      .Input("updates: T")
      .Output("output_ref: T")
      .Attr("Tindices: {int32, int64}")
      .With(Typed);
}

RUNNEL_OP("ScatterUpdate").Doc("ResourceScatterUpdate, for a reference.").With(Scatter);
RUNNEL_OP("ScatterAdd").Doc("ResourceScatterAdd, for a reference.").With(Scatter);
RUNNEL_OP("ScatterSub").Doc("ResourceScatterSub, for a reference.").With(Scatter);

RUNNEL_OP("DeepCopy").Doc("It becomes a Snapshot.").Input("x: T").Output("y: T").With(Typed);
RUNNEL_OP("AccumulateNV2")
    .Doc("It becomes an AddN, whose result must have a shape that `shape` admits.")
    .Input("inputs: N * T")
    .Output("sum: T")
    .Attr("N: int >= 1")
    .Attr("shape: shape")
    .With(Typed);

void Table(OpBuilder& op) {
  op.Output("table_handle: resource")
      .Attr("key_dtype: {int32, int64, string}")
      .Attr("value_dtype: {numbertype, bool, string}")
      .With(Legacy);
}

RUNNEL_OP("AnonymousHashTable").Doc("It becomes a HashTableV2 that is not shared.").With(Table);
RUNNEL_OP("MutableDenseHashTableV2")
    .Doc(
        "It becomes a table that can be changed, and that cannot hold these two keys. They must be "
        "constant scalars.")
    .Input("empty_key: key_dtype")
    .Input("deleted_key: key_dtype")
    .Attr("container: string = ''")
    .Attr("shared_name: string = ''")
    .With(Table)
    .Attr("value_shape: shape = []")
    .Attr("initial_num_buckets: int = 131072")
    .Attr("max_load_factor: float = 0.8");

}  // namespace
}  // namespace runnel
