// Ops that create, read and change variables through their handles.

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/inference.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("VarHandleOp")
    .Doc(
        "A handle to the variable `shared_name` in `container`, which sessions on one server "
        "share. "
        "The variable belongs to one session if the container is \"_local\", or if `shared_name` "
        "is "
        "empty; it then has the node's name.")
    .Output("resource: resource")
    .Attr("container: string = ''")
    .Attr("shared_name: string = ''")
    .Attr("dtype: type")
    .Attr("shape: shape")
    .ShapeFn([](ShapeContext& c) {
      const HandleType type = {c.attrs().Get<DType>("dtype"), c.attrs().Get<Shape>("shape")};
      if (type.dtype == DType::kResource) return InvalidArgument("a variable cannot hold handles");
      c.call().output(0).handle = type;
      return c.SetOutputs({{}});
    });

void Read(OpBuilder& op) {
  op.Input("resource: resource").Output("value: dtype").Attr("dtype: type");
  op.ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape shape,
                            VariableShapeOf(c, 0, c.attrs().Get<DType>("dtype"), "read"));
    return c.SetOutputs({shape});
  });
}

RUNNEL_OP("ReadVariableOp")
    .Doc("The variable's value. It is not copied, and later writes do not change it.")
    .With(Read);

RUNNEL_OP("_UnsafeReadVariable")
    .Doc(
        "A read that is allowed to see later writes. Since reads copy nothing anyway, it is the "
        "same "
        "as ReadVariableOp.")
    .With(Read);

void Assignment(OpBuilder& op) {
  op.Input("resource: resource").Input("value: dtype").Attr("dtype: type").Writes("resource");
  op.ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(Shape shape,
                            VariableShapeOf(c, 0, c.dtype(1), "initialize handle for"));
    return c.Merge(1, shape);
  });
}

RUNNEL_OP("AssignVariableOp")
    .Doc("Initializes the variable, or replaces its value.")
    .With(Assignment);
RUNNEL_OP("AssignAddVariableOp").Doc("Adds `value` to the variable, atomically.").With(Assignment);
RUNNEL_OP("AssignSubVariableOp")
    .Doc("Subtracts `value` from the variable, atomically.")
    .With(Assignment);

RUNNEL_OP("VarIsInitializedOp")
    .Doc("Whether the variable has a value.")
    .Input("resource: resource")
    .Output("is_initialized: bool")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {});
      return c.RequireScalar(0);
    });

RUNNEL_OP("DestroyResourceOp")
    .Doc(
        "Frees the variable's value and leaves it uninitialized. If it has none, that is NOT_FOUND "
        "unless `ignore_lookup_error` is set.")
    .Input("resource: resource")
    .Attr("ignore_lookup_error: bool = true")
    .Writes("resource")
    .ShapeFn([](ShapeContext& c) { return c.RequireScalar(0); });

// The shape of the variable's rows at input 1.
StatusOr<Shape> IndexedRowsShape(ShapeContext& c, const char* action) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape,
                          VariableShapeOf(c, 0, c.attrs().Get<DType>("dtype"), action));
  if (shape.rank() == 0) return InvalidArgument("a scalar variable has no rows to index");
  return GatheredShape(shape, c.shape(1), 0);
}

RUNNEL_OP("ResourceGather")
    .Doc("The rows of the variable at `indices`. An index out of range is an error.")
    .Input("resource: resource")
    .Input("indices: Tindices")
    .Output("output: dtype")
    .Attr("dtype: type")
    .Attr("Tindices: {int32, int64}")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, IndexedRowsShape(c, "read"));
      return c.SetOutputs({shape});
    });

RUNNEL_OP("ResourceScatterAdd")
    .Doc(
        "Adds the rows of `updates`, or a scalar, to the rows of the variable at `indices`, which "
        "may repeat. An index out of range is an error, and changes nothing.")
    .Input("resource: resource")
    .Input("indices: Tindices")
    .Input("updates: dtype")
    .Attr("dtype: numbertype")
    .Attr("Tindices: {int32, int64}")
    .Writes("resource")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(Shape shape, IndexedRowsShape(c, "update"));
      return c.shape(2).rank() == 0 ? OkStatus() : c.Merge(2, shape);
    });

}  // namespace
}  // namespace runnel
