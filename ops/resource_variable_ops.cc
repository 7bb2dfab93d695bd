// Ops that create, read and change variables through their handles.

#include "runnel/core/base/errors.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("VarHandleOp")
    .Doc(
        "A handle to the variable `shared_name` in `container`, which sessions on one server "
        "share. The variable belongs to one session if the container is \"_local\", or if "
        "`shared_name` is empty; it then has the node's name.")
    .Output("resource: resource")
    .Attr("container: string = ''")
    .Attr("shared_name: string = ''")
    .Attr("dtype: type")
    .Attr("shape: shape")
    .Trait(OpRole::kVariableHandle)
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
    .With(Read)
    .Trait(OpRole::kVariableRead);

RUNNEL_OP("_UnsafeReadVariable")
    .Doc(
        "A read that is allowed to see later writes. Since reads copy nothing anyway, it is the "
        "same as ReadVariableOp.")
    .With(Read);

void Assignment(OpBuilder& op) {
  op.Input("resource: resource").Input("value: dtype").Attr("dtype: type").Writes("resource");
  op.Trait(OpRole::kAssignment).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(Shape shape,
                            VariableShapeOf(c, 0, c.dtype(1), "initialize handle for"));
    return c.Merge(1, shape);
  });
}

RUNNEL_OP("AssignVariableOp")
    .Doc("Initializes the variable, or replaces its value.")
    .With(Assignment);
RUNNEL_OP("AssignAddVariableOp")
    .Doc("Adds `value` to the variable, atomically.")
    .With(Assignment)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kAdd});
RUNNEL_OP("AssignSubVariableOp")
    .Doc("Subtracts `value` from the variable, atomically.")
    .With(Assignment)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kSubtract});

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

RUNNEL_OP("VariableShape")
    .Doc("The dimensions of the variable's value, as a vector.")
    .Input("input: resource")
    .Output("output: out_type")
    .Attr("out_type: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      const Shape& shape = c.call().input(0).handle.shape;
      c.call().output(0).value_as_shape = shape;
      c.SetOutput(0, {shape.rank()});
      return c.RequireScalar(0);
    });

RUNNEL_OP("DisableCopyOnRead")
    .Doc("Does nothing, since no read copies.")
    .Input("resource: resource")
    .ShapeFn(AllScalars);

void Indexed(OpBuilder& op) {
  op.Input("resource: resource").Input("indices: Tindices").Attr("Tindices: {int32, int64}");
}

StatusOr<Shape> IndexedVariableShape(ShapeContext& c, DType dtype, const char* action) {
  RUNNEL_ASSIGN_OR_RETURN(Shape shape, VariableShapeOf(c, 0, dtype, action));
  if (shape.rank() == 0) return InvalidArgument("a scalar variable has no rows to index");
  return shape;
}

RUNNEL_OP("ResourceGather")
    .Doc("GatherV2 of the variable, along the axis after its first `batch_dims`.")
    .With(Indexed)
    .Output("output: dtype")
    .Attr("batch_dims: int >= 0 = 0")
    .Attr("dtype: type")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape params,
                              IndexedVariableShape(c, c.attrs().Get<DType>("dtype"), "read"));
      const auto batch =
          static_cast<int>(std::min<int64_t>(c.attrs().Get<int64_t>("batch_dims"), kMaxRank));
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape,
                              BatchGatheredShape(params, c.shape(1), batch, batch));
      return c.SetOutputs({shape});
    });

RUNNEL_OP("ResourceGatherNd")
    .Doc("GatherNd of the variable.")
    .With(Indexed)
    .Output("output: dtype")
    .Attr("dtype: type")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape params,
                              IndexedVariableShape(c, c.attrs().Get<DType>("dtype"), "read"));
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, IndexedSlicesShape(params, c.shape(1)));
      return c.SetOutputs({shape});
    });

void Scatter(OpBuilder& op) {
  op.With(Indexed).Input("updates: dtype").Writes("resource").ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape shape, IndexedVariableShape(c, c.dtype(2), "update"));
    return c.shape(2).rank() == 0 ? OkStatus()
                                  : RequireShape(c, 2, GatheredShape(shape, c.shape(1), 0));
  });
}

void ScatterNumbers(OpBuilder& op) { op.With(Scatter).Attr("dtype: numbertype"); }

RUNNEL_OP("ResourceScatterUpdate")
    .Doc(
        "Sets the rows of the variable at `indices` to the rows of `updates`, or to a scalar. An "
        "index out of range is an error, and changes nothing.")
    .With(Scatter)
    .Attr("dtype: type");
RUNNEL_OP("ResourceScatterAdd")
    .Doc("ResourceScatterUpdate, adding. Indices may repeat.")
    .With(ScatterNumbers);
RUNNEL_OP("ResourceScatterSub").Doc("ResourceScatterUpdate, subtracting.").With(ScatterNumbers);
RUNNEL_OP("ResourceScatterMul").Doc("ResourceScatterUpdate, multiplying.").With(ScatterNumbers);
RUNNEL_OP("ResourceScatterMax")
    .Doc("ResourceScatterUpdate, keeping the larger.")
    .With(ScatterNumbers);
RUNNEL_OP("ResourceScatterMin")
    .Doc("ResourceScatterUpdate, keeping the smaller.")
    .With(ScatterNumbers);

void ScatterNd(OpBuilder& op) {
  op.Input("ref: resource")
      .Input("indices: Tindices")
      .Input("updates: T")
      .Attr("T: type")
      .Attr("Tindices: {int32, int64}")
      .Attr("bad_indices_policy: {'', 'DEFAULT', 'ERROR', 'IGNORE'} = ''")
      .Writes("ref")
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(const Shape shape, IndexedVariableShape(c, c.dtype(2), "update"));
        RUNNEL_ASSIGN_OR_RETURN(const Shape updates, IndexedSlicesShape(shape, c.shape(1)));
        return RequireShape(c, 2, updates);
      });
}

RUNNEL_OP("ResourceScatterNdUpdate")
    .Doc("TensorScatterUpdate of the variable, in place.")
    .With(ScatterNd);
RUNNEL_OP("ResourceScatterNdAdd")
    .Doc("TensorScatterAdd of the variable, in place.")
    .With(ScatterNd);
RUNNEL_OP("ResourceScatterNdSub")
    .Doc("TensorScatterSub of the variable, in place.")
    .With(ScatterNd);

}  // namespace
}  // namespace runnel
