#include "runnel/ops/common.h"

namespace runnel {

Status NoOutputs(ShapeContext& /*c*/) { return OkStatus(); }

Status AllScalars(ShapeContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, {});
  return RequireScalars(c, 0, c.num_inputs());
}

Status SameAsFirstInput(ShapeContext& c) { return c.SetOutputs({c.shape(0)}); }

Status ForwardFirstInput(ShapeContext& c) {
  c.Forward(0, 0);
  return OkStatus();
}

Status SameAsAllInputs(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, CommonShape(c, 0, c.num_inputs()));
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

Status ReductionShape(ShapeContext& c) {
  if (c.shape(1).rank() > 1) {
    return InvalidArgument("the axes must be a scalar or a vector, but have shape ", c.shape(1));
  }
  const bool keep_dims = c.attrs().Get<bool>("keep_dims");
  const Shape& input = c.shape(0);
  const std::optional<Integers> axes = KnownIntegers(c, 1);
  if (!axes || !input.has_rank()) {
    return c.SetOutputs({Shape::OfRank(keep_dims ? input.rank() : -1)});
  }
  std::vector<bool> reduced(input.rank());
  for (const int64_t given : *axes) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, input.rank()));
    if (reduced[axis]) return InvalidArgument("axis ", axis, " is given twice");
    reduced[axis] = true;
  }
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis] || keep_dims) output.Append(reduced[axis] ? 1 : input.dim(axis));
  }
  return c.SetOutputs({output});
}

void FloatingT(OpBuilder& op) {
  op.Attr("T: {half, bfloat16, float, double}").Trait(OpTrait::kWidened);
}

void IntegerT(OpBuilder& op) {
  op.Attr("T: {int8, int16, int32, int64, uint8, uint16, uint32, uint64}").Trait(OpTrait::kWidened);
}

void NumberT(OpBuilder& op) { op.Attr("T: numbertype").Trait(OpTrait::kWidened); }

void OneInputOfAnyType(OpBuilder& op) { op.Input("input: T").Output("output: T").Attr("T: type"); }

StatusOr<Shape> ShapeOfRank(ShapeContext& c, int input, int rank) {
  Shape shape = Shape::OfRank(rank);
  RUNNEL_RETURN_IF_ERROR(c.Merge(input, shape));
  return shape;
}

StatusOr<Shape> ShapeOfRankAtLeast(ShapeContext& c, int input, int rank) {
  RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(input, rank));
  return c.shape(input);
}

StatusOr<Shape> CommonShape(ShapeContext& c, int begin, int end) {
  Shape shape = Shape::UnknownRank();
  for (int i = begin; i < end; ++i) RUNNEL_RETURN_IF_ERROR(c.Merge(i, shape));
  return shape;
}

Status RequireScalars(ShapeContext& c, int begin, int end) {
  for (int i = begin; i < end; ++i) RUNNEL_RETURN_IF_ERROR(c.RequireScalar(i));
  return OkStatus();
}

Status RequireShape(ShapeContext& c, int input, Shape expected) { return c.Merge(input, expected); }

std::optional<Integers> KnownIntegers(ShapeContext& c, int input) {
  const Tensor* value = c.constant(input);
  if (value == nullptr) return std::nullopt;
  return IntegersOf(*value);
}

StatusOr<int64_t> SizeFromInput(ShapeContext& c, int input) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(input));
  const std::optional<Integers> size = KnownIntegers(c, input);
  if (!size) return kUnknownDim;
  if (size->front() >= 0) return size->front();
  return InvalidArgument("input '", c.call().node.InputDef(input).name,
                         "' must not be negative, but is ", size->front());
}

StatusOr<int> AxisFromInput(ShapeContext& c, int input, int rank) {
  // TensorFlow takes a vector of one element too.
  if (c.shape(input).rank() != 1 || c.shape(input).dim(0) > 1 || c.shape(input).dim(0) == 0) {
    RUNNEL_RETURN_IF_ERROR(c.RequireScalar(input));
  }
  const std::optional<Integers> axis = KnownIntegers(c, input);
  if (!axis || rank < 0) return -1;
  return ResolveAxis(axis->front(), rank);
}

StatusOr<Shape> SpeltShapeOfRank(ShapeContext& c, int input, int rank) {
  RUNNEL_RETURN_IF_ERROR(RequireShape(c, input, {rank}));
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, c.ShapeFromValue(input));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  return MergeShapes(Shape::OfRank(rank), shape);
}

StatusOr<Shape> UnknownDims(int64_t rank) {
  if (rank <= kMaxRank) return Shape::OfRank(static_cast<int>(rank));
  return InvalidArgument("a shape has ", rank, " dimensions; the limit is ", kMaxRank);
}

Shape PartialValue(const ShapeContext& c, int input) {
  const ValueInfo& info = c.call().input(input);
  const int64_t count = info.shape.num_elements();
  const bool is_index = info.dtype == DType::kInt32 || info.dtype == DType::kInt64;
  if (!is_index || info.shape.rank() > 1 || count < 0 || count > kMaxRank) {
    return Shape::UnknownRank();
  }
  if (!info.constant.has_value()) {
    return MergeShapes(Shape::OfRank(static_cast<int>(count)), info.value_as_shape);
  }
  Shape values;
  for (const int64_t value : IntegersOf(info.constant)) values.Append(std::max(value, kUnknownDim));
  return values;
}

void SetPartialValue(ShapeContext& c, const Shape& values) {
  ValueInfo& output = c.call().output(0);
  const bool is_index = output.dtype == DType::kInt32 || output.dtype == DType::kInt64;
  if (!is_index || !values.has_rank() || output.shape.rank() > 1) return;
  const StatusOr<Tensor> value = IntegerTensor(output.dtype, output.shape, values.dims());
  if (!value.ok()) return;
  if (values.is_fully_defined()) {
    output.constant = *value;
  } else {
    output.value_as_shape = values;
  }
}

Status SetIntegerOutput(ShapeContext& c, int output, const Shape& shape,
                        std::span<const int64_t> values) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value,
                          IntegerTensor(c.call().output(output).dtype, shape, values));
  c.SetOutputValue(output, value);
  return OkStatus();
}

Shape DropFirst(const Shape& shape, int count) {
  return shape.has_rank() ? SubShape(shape, count, shape.rank()) : shape;
}

Shape DropLast(const Shape& shape, int count) {
  return shape.has_rank() ? SubShape(shape, 0, shape.rank() - count) : shape;
}

Shape GatheredShape(const Shape& params, const Shape& indices, int axis) {
  if (!params.has_rank()) return params;
  return ConcatShapes(ConcatShapes(SubShape(params, 0, axis), indices),
                      DropFirst(params, axis + 1));
}

StatusOr<Shape> BatchGatheredShape(const Shape& params, const Shape& indices, int axis,
                                   int64_t batch_dims) {
  if (!params.has_rank() || !indices.has_rank()) return Shape::UnknownRank();
  const int64_t batch = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims;
  if (batch < 0 || batch > indices.rank() || batch > axis || axis >= params.rank()) {
    return InvalidArgument("cannot gather along axis ", axis, " of ", params, " with batch_dims ",
                           batch_dims, " and indices of shape ", indices);
  }
  const auto count = static_cast<int>(batch);
  if (!SubShape(params, 0, count).IsCompatibleWith(SubShape(indices, 0, count))) {
    return InvalidArgument("the first ", count, " dimensions of ", params, " and ", indices,
                           " must be equal");
  }
  return GatheredShape(params, DropFirst(indices, count), axis);
}

StatusOr<Shape> IndexedSlicesShape(const Shape& params, const Shape& indices) {
  if (indices.rank() == 0) return InvalidArgument("the indices must not be a scalar");
  const int64_t depth = indices.dim(-1);
  if (depth == kUnknownDim || !params.has_rank()) return Shape::UnknownRank();
  if (depth > params.rank()) {
    return InvalidArgument("an index has ", depth, " coordinates, too many for the shape ", params);
  }
  return ConcatShapes(DropLast(indices, 1), DropFirst(params, static_cast<int>(depth)));
}

StatusOr<Shape> ShapeAfterPrefix(ShapeContext& c, int data, int prefix) {
  const Shape& whole = c.shape(data);
  const Shape& head = c.shape(prefix);
  if (!whole.has_rank() || !head.has_rank()) return Shape::UnknownRank();
  if (head.rank() > whole.rank() || !SubShape(whole, 0, head.rank()).IsCompatibleWith(head)) {
    const NodeDef& node = c.call().node;
    return InvalidArgument("the shape of ", node.InputDef(data).name, ", ", whole,
                           ", must begin with that of ", node.InputDef(prefix).name, ", ", head);
  }
  return DropFirst(whole, head.rank());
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
