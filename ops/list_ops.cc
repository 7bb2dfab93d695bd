// Lists of tensors. A list is a value: an op that changes one gives another. An item that was never
// set reads as zeros. `element_shape` is a vector with -1 for any size, or the scalar -1 for any
// shape. A TensorArray is TensorFlow 1's list, which is a resource.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

StatusOr<Shape> ElementShape(ShapeContext& c, int input) {
  if (c.shape(input).rank() > 1) return InvalidArgument("element_shape must be a vector, or -1");
  const std::optional<Integers> dims = KnownIntegers(c, input);
  if (c.shape(input).rank() != 1) {
    if (!dims || dims->front() == -1) return Shape::UnknownRank();
    return InvalidArgument("a scalar element_shape must be -1");
  }
  RUNNEL_ASSIGN_OR_RETURN(Shape shape, dims ? Shape(*dims) : c.ShapeFromValue(input));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  return shape;
}

StatusOr<Shape> MergeItemShapes(const Shape& a, const Shape& b) {
  if (a.IsCompatibleWith(b)) return MergeShapes(a, b);
  return InvalidArgument("the list's items cannot have both the shapes ", a, " and ", b);
}

// What is known of the items of the list in input 0, together with an input `element_shape`.
StatusOr<Shape> ItemShape(ShapeContext& c, int element_shape) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
  const HandleType& list = c.call().input(0).handle;
  RUNNEL_ASSIGN_OR_RETURN(const Shape held, MergeItemShapes(list.shape, list.held_shape));
  RUNNEL_ASSIGN_OR_RETURN(const Shape asked, ElementShape(c, element_shape));
  return MergeItemShapes(held, asked);
}

Status SetListOutput(ShapeContext& c, const HandleType& list) {
  c.call().output(0).handle = list;
  return c.SetOutputs({{}});
}

Status NewList(ShapeContext& c, int element_shape, const Shape& held) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape declared, ElementShape(c, element_shape));
  RUNNEL_RETURN_IF_ERROR(MergeItemShapes(declared, held).status());
  return SetListOutput(c, {c.attrs().Get<DType>("element_dtype"), declared, held});
}

// The list in input 0, once it has been given such an item.
Status ListWith(ShapeContext& c, const Shape& item) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
  HandleType list = c.call().input(0).handle;
  list.held_shape = RelaxShapes(list.held_shape, item);
  return SetListOutput(c, list);
}

// The shape of one row of `tensor`, which must have a row for each of `indices` if that is given.
StatusOr<Shape> RowShape(ShapeContext& c, int tensor, int indices = -1) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOfRankAtLeast(c, tensor, 1));
  if (indices >= 0) RUNNEL_RETURN_IF_ERROR(RequireShape(c, indices, {shape.dim(0)}));
  return DropFirst(shape, 1);
}

void Items(OpBuilder& op) { op.Attr("element_dtype: type"); }
void ShapeType(OpBuilder& op) {
  op.Input("element_shape: shape_type").Attr("shape_type: {int32, int64}");
}
void Makes(OpBuilder& op) { op.With(ShapeType).Output("output_handle: variant").With(Items); }
void Reads(OpBuilder& op) { op.Input("input_handle: variant").With(Items); }
void Changes(OpBuilder& op) { op.With(Reads).Output("output_handle: variant"); }

void Blank(OpBuilder& op) {
  op.With(ShapeType).Output("handle: variant").With(Items).ShapeFn([](ShapeContext& c) {
    RUNNEL_RETURN_IF_ERROR(c.RequireScalar(1));
    return NewList(c, 0, Shape::UnknownRank());
  });
}

RUNNEL_OP("EmptyTensorList")
    .Doc(
        "A list with no items, which can grow to `max_num_elements`, or without limit if that is "
        "-1. `element_shape` has -1 for any size, or is -1 for any shape.")
    .With(Blank)
    .Input("max_num_elements: int32")
    .Trait(OpRole::kEmptyList);
RUNNEL_OP("TensorListReserve")
    .Doc("A list of that many items, which read as zeros until they are set.")
    .With(Blank)
    .Input("num_elements: int32")
    .Trait(OpRole::kReservedList);

RUNNEL_OP("TensorListFromTensor")
    .Doc("A list of the rows of `tensor`.")
    .Input("tensor: element_dtype")
    .With(Makes)
    .Trait(OpRole::kListOfRows)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape row, RowShape(c, 0));
      return NewList(c, 1, row);
    });

void Scatter(OpBuilder& op) {
  op.Input("tensor: element_dtype")
      .Input("indices: int32")
      .With(Makes)
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_RETURN_IF_ERROR(RowShape(c, 0, 1).status());
        RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 3, c.num_inputs()));
        return NewList(c, 2, Shape::UnknownRank());
      });
}

RUNNEL_OP("TensorListScatter").Doc("A list with the rows of `tensor` at `indices`.").With(Scatter);
RUNNEL_OP("TensorListScatterV2")
    .Doc("TensorListScatter, with at least `num_elements` items.")
    .With(Scatter)
    .Input("num_elements: int32");

RUNNEL_OP("TensorListSplit")
    .Doc("A list of pieces of `tensor`, of these numbers of rows.")
    .Input("tensor: element_dtype")
    .With(Makes)
    .Input("lengths: int64")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, {kUnknownDim}));
      RUNNEL_ASSIGN_OR_RETURN(const Shape row, RowShape(c, 0));
      return NewList(c, 1, ConcatShapes({kUnknownDim}, row));
    });

RUNNEL_OP("TensorListLength")
    .Doc("The number of items.")
    .Input("input_handle: variant")
    .Output("length: int32")
    .Trait(OpRole::kListLength)
    .ShapeFn(AllScalars);

RUNNEL_OP("TensorListElementShape")
    .Doc("The `element_shape` that the list was made with.")
    .Input("input_handle: variant")
    .Output("element_shape: shape_type")
    .Attr("shape_type: {int32, int64}")
    .ShapeFn([](ShapeContext& c) { return c.RequireScalar(0); });

RUNNEL_OP("TensorListGetItem")
    .Doc("The item at `index`.")
    .With(Reads)
    .Input("index: int32")
    .Input("element_shape: int32")
    .Output("item: element_dtype")
    .Trait(OpRole::kListGet)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape item, ItemShape(c, 2));
      c.SetOutput(0, item);
      return c.RequireScalar(1);
    });

RUNNEL_OP("TensorListStack")
    .Doc("The items as the rows of a tensor. There must be `num_elements`, unless that is -1.")
    .With(Reads)
    .Input("element_shape: int32")
    .Output("tensor: element_dtype")
    .Attr("num_elements: int >= -1 = -1")
    .Trait(OpRole::kListStack)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape item, ItemShape(c, 1));
      return c.SetOutputs({ConcatShapes({c.attrs().Get<int64_t>("num_elements")}, item)});
    });

RUNNEL_OP("TensorListGather")
    .Doc("The items at `indices`, as the rows of a tensor.")
    .With(Reads)
    .Input("indices: int32")
    .Input("element_shape: int32")
    .Output("values: element_dtype")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape indices, ShapeOfRank(c, 1, 1));
      RUNNEL_ASSIGN_OR_RETURN(const Shape item, ItemShape(c, 2));
      return c.SetOutputs({ConcatShapes(indices, item)});
    });

RUNNEL_OP("TensorListConcatV2")
    .Doc(
        "The items joined along their first dimension, and its size in each. `leading_dims` gives "
        "that for items that are not set.")
    .With(Reads)
    .With(ShapeType)
    .Input("leading_dims: int64")
    .Output("tensor: element_dtype")
    .Output("lengths: int64")
    .Trait(OpRole::kListConcat)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(0));
      RUNNEL_ASSIGN_OR_RETURN(const Shape item, ElementShape(c, 1));
      if (item.rank() == 0) return InvalidArgument("scalars cannot be joined");
      return c.SetOutputs({WithDim(item, 0, kUnknownDim), {kUnknownDim}});
    });

RUNNEL_OP("TensorListSetItem")
    .Doc("The list with `item` at `index`.")
    .With(Changes)
    .Input("index: int32")
    .Input("item: element_dtype")
    .Attr("resize_if_index_out_of_bounds: bool = false")
    .Trait(OpRole::kListSet)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(1));
      return ListWith(c, c.shape(2));
    });

RUNNEL_OP("TensorListPushBack")
    .Doc("The list with one more item at its end.")
    .With(Changes)
    .Input("tensor: element_dtype")
    .Trait(OpRole::kListPush)
    .ShapeFn([](ShapeContext& c) { return ListWith(c, c.shape(1)); });

RUNNEL_OP("TensorListPopBack")
    .Doc("The list without its last item, and that item.")
    .With(Changes)
    .Input("element_shape: int32")
    .Output("tensor: element_dtype")
    .Trait(OpRole::kListPop)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape item, ItemShape(c, 1));
      c.SetOutput(1, item);
      return SetListOutput(c, c.call().input(0).handle);
    });

RUNNEL_OP("TensorListScatterIntoExistingList")
    .Doc("The list with the rows of `tensor` at `indices`. It grows to hold them.")
    .With(Changes)
    .Input("tensor: element_dtype")
    .Input("indices: int32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape row, RowShape(c, 1, 2));
      return ListWith(c, row);
    });

RUNNEL_OP("TensorListResize")
    .Doc("The list cut or extended to `size` items.")
    .Input("input_handle: variant")
    .Input("size: int32")
    .Output("output_handle: variant")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(1));
      return ListWith(c, Shape::UnknownRank());
    });

RUNNEL_OP("TensorArrayV3")
    .Doc(
        "A new array of `size` items on each run, which grows if `dynamic_size`. Ops on it pass "
        "`flow` along to keep their order.")
    .Input("size: int32")
    .Output("handle: resource")
    .Output("flow: float")
    .Attr("dtype: type")
    .Attr("element_shape: shape = unknown")
    .Attr("dynamic_size: bool = false")
    .Trait(OpTrait::kStateful)
    .ShapeFn([](ShapeContext& c) {
      c.call().output(0).handle = {c.attrs().Get<DType>("dtype"),
                                   c.attrs().Get<Shape>("element_shape")};
      return AllScalars(c);
    });

void WritesArray(OpBuilder& op) {
  op.Input("value: T")
      .Input("flow_in: float")
      .Output("flow_out: float")
      .Attr("T: type")
      .Writes("handle");
}

void ReadsArray(OpBuilder& op) {
  op.Input("flow_in: float").Output("value: dtype").Attr("dtype: type");
}

RUNNEL_OP("TensorArrayWriteV3")
    .Doc("Sets the item at `index`.")
    .Input("handle: resource")
    .Input("index: int32")
    .With(WritesArray)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {});
      return RequireScalars(c, 0, 2);
    });

RUNNEL_OP("TensorArrayScatterV3")
    .Doc("Sets the items at `indices` to the rows of `value`.")
    .Input("handle: resource")
    .Input("indices: int32")
    .With(WritesArray)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {});
      return RowShape(c, 2, 1).status();
    });

RUNNEL_OP("TensorArraySplitV3")
    .Doc("Sets the items to pieces of `value`, of these numbers of rows.")
    .Input("handle: resource")
    .Input("value: T")
    .Input("lengths: int64")
    .Input("flow_in: float")
    .Output("flow_out: float")
    .Attr("T: type")
    .Writes("handle")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, {});
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, {kUnknownDim}));
      return RowShape(c, 1).status();
    });

RUNNEL_OP("TensorArrayGradV3")
    .Doc(
        "The array's companion of the name `source`, for gradients. It starts as zeros, and what "
        "is written to it is added.")
    .Input("handle: resource")
    .Input("flow_in: float")
    .Output("grad_handle: resource")
    .Output("flow_out: float")
    .Attr("source: string")
    .Writes("handle")
    .ShapeFn([](ShapeContext& c) {
      c.call().output(0).handle = c.call().input(0).handle;
      return AllScalars(c);
    });

RUNNEL_OP("TensorArrayReadV3")
    .Doc("The item at `index`.")
    .Input("handle: resource")
    .Input("index: int32")
    .With(ReadsArray)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, c.call().input(0).handle.shape);
      return RequireScalars(c, 0, 2);
    });

RUNNEL_OP("TensorArrayGatherV3")
    .Doc("The items at `indices`, as the rows of a tensor.")
    .Input("handle: resource")
    .Input("indices: int32")
    .With(ReadsArray)
    .Attr("element_shape: shape = unknown")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape indices, ShapeOfRank(c, 1, 1));
      RUNNEL_ASSIGN_OR_RETURN(
          const Shape item,
          MergeItemShapes(c.call().input(0).handle.shape, c.attrs().Get<Shape>("element_shape")));
      return c.SetOutputs({ConcatShapes(indices, item)});
    });

RUNNEL_OP("TensorArrayConcatV3")
    .Doc("The items joined along their first dimension, and its size in each.")
    .Input("handle: resource")
    .With(ReadsArray)
    .Output("lengths: int64")
    .Attr("element_shape_except0: shape = unknown")
    .ShapeFn([](ShapeContext& c) {
      return c.SetOutputs(
          {ConcatShapes({kUnknownDim}, c.attrs().Get<Shape>("element_shape_except0")),
           {kUnknownDim}});
    });

RUNNEL_OP("TensorArraySizeV3")
    .Doc("The number of items.")
    .Input("handle: resource")
    .Input("flow_in: float")
    .Output("size: int32")
    .ShapeFn(AllScalars);
RUNNEL_OP("TensorArrayCloseV3")
    .Doc("Does nothing: an array is freed when its last handle is.")
    .Input("handle: resource")
    .ShapeFn(AllScalars);

}  // namespace
}  // namespace runnel
