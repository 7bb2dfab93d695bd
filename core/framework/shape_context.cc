#include "runnel/core/framework/shape_context.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/inference.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

const Attrs& ShapeContext::attrs() const { return call_.node.attrs; }
int ShapeContext::num_inputs() const { return static_cast<int>(call_.inputs.size()); }
int ShapeContext::num_outputs() const { return static_cast<int>(call_.result.outputs.size()); }
DType ShapeContext::dtype(int input) const { return call_.input(input).dtype; }
const Shape& ShapeContext::shape(int input) const { return call_.input(input).shape; }

const Tensor* ShapeContext::constant(int input) {
  const Tensor& value = call_.input(input).constant;
  call_.result.consulted.push_back(input);
  return value.has_value() ? &value : nullptr;
}

StatusOr<Shape> ShapeContext::ShapeFromValue(int input) {
  Dim rank;
  RUNNEL_RETURN_IF_ERROR(Match(input, {&rank}));
  if (rank > kMaxRank) {
    return InvalidArgument("a shape has ", int64_t{rank}, " dimensions; the limit is ", kMaxRank);
  }
  const Tensor* value = constant(input);
  if (value == nullptr) {
    return MergeShapes(Shape::OfRank(static_cast<int>(rank)), call_.input(input).value_as_shape);
  }
  Shape spelt(IntegersOf(*value));
  for (const int64_t size : spelt.dims()) {
    if (size >= 0) continue;
    return InvalidArgument("input '", call_.node.InputDef(input).name,
                           "' must hold no negative size, but holds ", size);
  }
  return spelt;
}

Status ShapeContext::Match(int input, std::initializer_list<Dim*> dims) const {
  Shape expected;
  for (const Dim* dim : dims) expected.Append(*dim);
  RUNNEL_RETURN_IF_ERROR(Merge(input, expected));
  int axis = 0;
  for (Dim* dim : dims) {
    const int64_t size = expected.dim(axis++);
    if (size == kUnknownDim) continue;
    if (dim->known() && *dim != size) {  // The same Dim stands twice, as for a square matrix.
      return InvalidArgument("input '", call_.node.InputDef(input).name, "' has shape ",
                             shape(input), ", in which ", int64_t{*dim}, " and ", size,
                             " must be equal");
    }
    *dim = size;
  }
  return OkStatus();
}

Status ShapeContext::Merge(int input, Shape& expected) const {
  if (!expected.IsCompatibleWith(shape(input))) {
    return InvalidArgument("input '", call_.node.InputDef(input).name, "' must have shape ",
                           expected, ", but has shape ", shape(input));
  }
  expected = MergeShapes(expected, shape(input));
  return OkStatus();
}

Status ShapeContext::RequireRankAtLeast(int input, int rank) const {
  if (!shape(input).has_rank() || shape(input).rank() >= rank) return OkStatus();
  return InvalidArgument("input '", call_.node.InputDef(input).name, "' must have at least ", rank,
                         " dimensions, but has shape ", shape(input));
}

void ShapeContext::SetOutput(int output, const Shape& shape) { call_.output(output).shape = shape; }

Status ShapeContext::SetOutputs(std::initializer_list<Shape> shapes) {
  int output = 0;
  for (const Shape& shape : shapes) SetOutput(output++, shape);
  return OkStatus();
}

void ShapeContext::SetOutputValue(int output, const Tensor& value) {
  ValueInfo& info = call_.output(output);
  if (value.dtype() != info.dtype) {
    throw StatusError(
        InvalidArgument("the value must be ", info.dtype, ", but is ", value.dtype()));
  }
  info = ValueInfo::Of(value);
}

void ShapeContext::Forward(int input, int output) { call_.output(output) = call_.input(input); }

}  // namespace runnel
