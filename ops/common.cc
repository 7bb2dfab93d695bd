#include "runnel/ops/common.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/inference.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

Status NoOutputs(ShapeContext& /*c*/) { return OkStatus(); }

Status SameAsFirstInput(ShapeContext& c) { return c.SetOutputs({c.shape(0)}); }

Status SameAsAllInputs(ShapeContext& c) {
  Shape shape = Shape::UnknownRank();
  for (int i = 0; i < c.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(c.Merge(i, shape));
  return c.SetOutputs({shape});
}

Status BroadcastInputs(ShapeContext& c) {
  Shape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, c.shape(i)));
  }
  return c.SetOutputs({shape});
}

Status SpeltByFirstInput(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, c.ShapeFromValue(0));
  return c.SetOutputs({shape});
}

void FloatingT(OpBuilder& op) { op.Attr("T: {half, bfloat16, float, double}"); }

StatusOr<int> AxisFromInput(ShapeContext& c, int input, int rank) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(input));
  const Tensor* axis = c.constant(input);
  if (axis == nullptr || rank < 0) return -1;
  return ResolveAxis(IntegersOf(*axis)[0], rank);
}

Shape GatheredShape(const Shape& params, const Shape& indices, int axis) {
  if (!params.has_rank()) return params;
  return ConcatShapes(ConcatShapes(SubShape(params, 0, axis), indices),
                      SubShape(params, axis + 1, params.rank()));
}

StatusOr<Shape> VariableShapeOf(ShapeContext& c, int input, DType dtype, const char* action) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(input));
  const HandleType& held = c.call().input(input).handle;
  if (held.dtype != DType::kInvalid && held.dtype != dtype) {
    return InvalidArgument("Trying to ", action, " variable with wrong dtype. Expected ",
                           held.dtype, " got ", dtype);
  }
  return held.shape;
}

}  // namespace runnel
