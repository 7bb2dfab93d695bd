#include "runnel/kernels/control/tensor_list.h"

#include <numeric>

#include "runnel/kernels/combiner.h"
#include "runnel/kernels/common.h"
#include "runnel/kernels/gather.h"

namespace runnel {
namespace {

Shape RowsOf(const Shape& shape) {
  return shape.has_rank() ? SubShape(shape, 1, shape.rank()) : shape;
}

Status Narrow(Shape& shape, const Shape& other) {
  if (!shape.IsCompatibleWith(other))
    return InvalidArgument("the list's items cannot have both the shapes ", shape, " and ", other);
  shape = MergeShapes(shape, other);
  return OkStatus();
}

Status UnknownShape(const Shape& shape) {
  return InvalidArgument(
      "no item tells the shape of those that are not set, which is only known to be ", shape);
}

}  // namespace

StatusOr<const TensorList*> TensorList::Of(const Tensor& tensor) {
  RUNNEL_ASSIGN_OR_RETURN(const auto variants, tensor.values<Variant>());
  const auto* list =
      variants.size() == 1 ? dynamic_cast<const TensorList*>(variants[0].value.get()) : nullptr;
  if (list == nullptr) return InvalidArgument("the variant does not hold one list");
  return list;
}

StatusOr<TensorList*> TensorList::Own(Tensor& tensor) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, Of(tensor));
  if (!IsSoleOwner(tensor) || tensor.values<Variant>()->front().value.use_count() > 1)
    tensor = TensorList(*list).ToTensor();
  return const_cast<TensorList*>(*Of(tensor));
}

Tensor TensorList::ToTensor() && {
  return Tensor::Scalar(Variant{std::make_shared<TensorList>(std::move(*this))});
}

Status TensorList::CheckIndex(int64_t index) const {
  if (index >= 0 && index < size()) return OkStatus();
  return InvalidArgument("there is no item ", index, " in a list of ", size());
}

Status TensorList::Resize(int64_t size) {
  if (size < 0) return InvalidArgument("a list cannot have ", size, " items");
  if (capacity_ >= 0 && size > capacity_)
    return InvalidArgument("the list is full, with ", capacity_, " items");
  if (size > kMaxItems)
    return ResourceExhausted("a list of ", size, " items is past the limit of ", kMaxItems);
  items_.resize(size);
  return OkStatus();
}

Status TensorList::Set(int64_t index, const Tensor& item, bool grows) {
  if ((IsValid(dtype_) && item.dtype() != dtype_) ||
      !element_shape_.IsCompatibleWith(item.shape())) {
    return InvalidArgument("a list of ", dtype_, element_shape_, " cannot hold ", item.dtype(),
                           item.shape());
  }
  for (const Variant& inner :
       item.dtype() == DType::kVariant ? *item.values<Variant>() : std::span<const Variant>()) {
    if (const auto* list = dynamic_cast<const TensorList*>(inner.value.get()))
      nesting_ = std::max(nesting_, list->nesting_ + 1);
  }
  if (nesting_ > kMaxNesting)
    return ResourceExhausted("lists are nested past the limit of ", kMaxNesting);
  RUNNEL_RETURN_IF_ERROR(grows && index >= size() ? Resize(index + 1) : CheckIndex(index));
  if (accumulates_ && items_[index].has_value()) return AddTo(items_[index], item);
  RUNNEL_ASSIGN_OR_RETURN(items_[index], Retain(item));
  return OkStatus();
}

Status TensorList::SetRows(std::span<const int64_t> indices, const Tensor& tensor, bool grows) {
  const Shape row = RowsOf(tensor.shape());
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    void* const data = const_cast<void*>(ElementAt(tensor, i * row.num_elements()));
    RUNNEL_RETURN_IF_ERROR(Set(indices[i], BorrowTensor(tensor.dtype(), row, data), grows));
  }
  return OkStatus();
}

Status TensorList::SetPieces(std::span<const int64_t> lengths, const Tensor& tensor, bool grows) {
  const Shape& shape = tensor.shape();
  int64_t left = shape.dim(0);
  for (int64_t i = 0; i < std::ssize(lengths); left -= lengths[i++]) {
    if (lengths[i] < 0 || lengths[i] > left)
      return InvalidArgument("the lengths must add up to the number of rows");
    void* const data = const_cast<void*>(ElementAt(tensor, (shape.dim(0) - left) * RowSize(shape)));
    RUNNEL_RETURN_IF_ERROR(
        Set(i, BorrowTensor(tensor.dtype(), WithDim(shape, 0, lengths[i]), data), grows));
  }
  return left == 0 ? OkStatus() : InvalidArgument("the lengths must add up to the number of rows");
}

// If those at `indices` do not settle it, any other that is set does.
StatusOr<Shape> TensorList::ItemShape(const Shape& expected,
                                      std::span<const int64_t> indices) const {
  Shape shape = element_shape_;
  RUNNEL_RETURN_IF_ERROR(Narrow(shape, expected));
  for (const int64_t index : indices) {
    RUNNEL_RETURN_IF_ERROR(CheckIndex(index));
    if (items_[index].has_value()) RUNNEL_RETURN_IF_ERROR(Narrow(shape, items_[index].shape()));
  }
  for (size_t i = 0; i < items_.size() && !shape.is_fully_defined(); ++i) {
    if (items_[i].has_value()) RUNNEL_RETURN_IF_ERROR(Narrow(shape, items_[i].shape()));
  }
  if (!shape.is_fully_defined()) return UnknownShape(shape);
  return shape;
}

Status TensorList::Read(const KernelContext& ctx, int output, int64_t index) const {
  RUNNEL_RETURN_IF_ERROR(CheckIndex(index));
  if (items_[index].has_value()) return ctx.SetOutput(output, items_[index]);
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape,
                          ItemShape(ctx.call().expected_outputs[output].shape, {}));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor zeros, Tensor::Zeros(dtype_, shape));
  return ctx.SetOutput(output, zeros);
}

Status TensorList::Stack(const KernelContext& ctx, std::span<const int64_t> indices) const {
  const ValueInfo& expected = ctx.call().expected_outputs[0];
  if (expected.dtype != dtype_)
    return InvalidArgument("the list holds ", dtype_, ", not ", expected.dtype);
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ItemShape(RowsOf(expected.shape), indices));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, InsertDim(shape, 0, std::ssize(indices))));
  ClearOutput(ctx, 0);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const Tensor& item = items_[indices[i]];
    if (item.has_value())
      CopyElements(dtype_, item.data(), OutputAt(ctx, 0, i * item.num_elements()),
                   item.num_elements());
  }
  return OkStatus();
}

Status TensorList::Concatenate(const KernelContext& ctx, std::span<const int64_t> leading) const {
  const ValueInfo& expected = ctx.call().expected_outputs[0];
  if (expected.dtype != dtype_)
    return InvalidArgument("the list holds ", dtype_, ", not ", expected.dtype);
  Shape row = RowsOf(expected.shape);
  Integers lengths;
  int64_t total = 0;
  for (const Tensor& item : items_) {
    const Shape& shape = item.has_value() ? item.shape() : element_shape_;
    if (shape.rank() == 0) return InvalidArgument("scalars cannot be joined");
    RUNNEL_RETURN_IF_ERROR(Narrow(row, RowsOf(shape)));
    lengths.push_back(shape.dim(0) < 0 && lengths.size() < leading.size() ? leading[lengths.size()]
                                                                          : shape.dim(0));
    total = AddSizes(total, lengths.back());
  }
  const Shape shape = ConcatShapes({total}, row);
  if (!shape.is_fully_defined()) return UnknownShape(shape);
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, shape));
  ClearOutput(ctx, 0);
  for (int64_t i = 0, offset = 0; i < size(); offset += lengths[i++] * row.num_elements()) {
    if (items_[i].has_value())
      CopyElements(dtype_, items_[i].data(), OutputAt(ctx, 0, offset), items_[i].num_elements());
  }
  return SetIndexOutput(ctx, 1, lengths);
}

StatusOr<Tensor> ZerosLike(const Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant) return Tensor::Zeros(tensor.dtype(), tensor.shape());
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, TensorList::Of(tensor));
  TensorList zeros = *list;
  zeros.set_accumulates(false);
  for (int64_t i = 0; i < list->size(); ++i) {
    if (!list->items()[i].has_value()) continue;
    RUNNEL_ASSIGN_OR_RETURN(const Tensor item, ZerosLike(list->items()[i]));
    RUNNEL_RETURN_IF_ERROR(zeros.Set(i, item, /*grows=*/false));
  }
  return std::move(zeros).ToTensor();
}

Status AddTo(Tensor& sum, const Tensor& term) {
  if (sum.dtype() != term.dtype() || sum.shape() != term.shape()) {
    return InvalidArgument("cannot add ", term.dtype(), term.shape(), " to ", sum.dtype(),
                           sum.shape());
  }
  if (sum.dtype() != DType::kVariant) {
    RUNNEL_ASSIGN_OR_RETURN(const Combiner add, Combiner::For("AddV2", sum.dtype()));
    RUNNEL_ASSIGN_OR_RETURN(sum, CopyTensor(sum));
    add(MutableData(sum), term.data(), sum.num_elements());
    return OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* terms, TensorList::Of(term));
  RUNNEL_ASSIGN_OR_RETURN(TensorList * sums, TensorList::Own(sum));
  if (terms->size() != sums->size())
    return InvalidArgument("cannot add lists of ", sums->size(), " and ", terms->size(), " items");
  for (int64_t i = 0; i < terms->size(); ++i) {
    Tensor item = terms->items()[i];
    if (!item.has_value()) continue;
    if (sums->items()[i].has_value()) RUNNEL_RETURN_IF_ERROR(AddTo(item, sums->items()[i]));
    RUNNEL_RETURN_IF_ERROR(sums->Set(i, item, /*grows=*/false));
  }
  return OkStatus();
}

std::vector<int64_t> AllIndices(int64_t count) {
  if (count > TensorList::kMaxItems)
    throw StatusError(ResourceExhausted("a list of ", count, " items is past the limit of ",
                                        TensorList::kMaxItems));
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace runnel
