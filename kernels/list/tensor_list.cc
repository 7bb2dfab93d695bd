#include "runnel/kernels/list/tensor_list.h"

#include <numeric>

#include "runnel/kernels/support/combiner.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"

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
  if (IsSoleOwner(tensor) && static_cast<const Variant*>(tensor.data())->value.use_count() == 1)
    return const_cast<TensorList*>(list);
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
  items_.Resize(size);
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
  const ListItems::Item old = accumulates_ ? items_[index] : ListItems::Item();
  StatusOr<Tensor> value = Retain(item);
  RUNNEL_RETURN_IF_ERROR(value.status());
  if (old.tensor != nullptr) {
    if (old.tensor->shape() != item.shape())
      return InvalidArgument("cannot add ", item.shape(), " to ", old.tensor->shape());
    if (!old.is_zeroed) RUNNEL_RETURN_IF_ERROR(AddTo(*value, *old.tensor));
  }
  items_.Set(index, std::move(*value));
  return OkStatus();
}

// The memory already holds zeros, except that a list of zeros has to be made.
Status TensorList::CopyItem(int64_t index, void* to) const {
  const auto [item, is_zeroed] = items_[index];
  if (item != nullptr && !is_zeroed) CopyElements(dtype_, item->data(), to, item->num_elements());
  if (!is_zeroed || dtype_ != DType::kVariant) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const Tensor zeros, ZerosLike(*item));
  CopyElements(dtype_, zeros.data(), to, zeros.num_elements());
  return OkStatus();
}

void TensorList::Zero() {
  accumulates_ = false;
  if (!IsValid(dtype_) || !IsTriviallyCopyable(dtype_) || !element_shape_.is_fully_defined())
    return items_.Zero();
  // Items that are not set read as the same zeros, and cost nothing to add.
  const int64_t count = size();
  items_.Resize(0);
  items_.Resize(count);
}

Status TensorList::Add(const TensorList& terms) {
  if (terms.size() != size())
    return InvalidArgument("cannot add lists of ", size(), " and ", terms.size(), " items");
  if (terms.dtype_ != dtype_)
    return InvalidArgument("cannot add lists of ", dtype_, " and ", terms.dtype_);
  RUNNEL_RETURN_IF_ERROR(Narrow(element_shape_, terms.element_shape_));
  nesting_ = std::max(nesting_, terms.nesting_);
  return items_.Add(terms.items_, [](Tensor& sum, const Tensor& term) { return AddTo(sum, term); });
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
    if (const Tensor* item = items_[index].tensor)
      RUNNEL_RETURN_IF_ERROR(Narrow(shape, item->shape()));
  }
  if (const Tensor* item = shape.is_fully_defined() ? nullptr : items_.FirstSet().tensor)
    RUNNEL_RETURN_IF_ERROR(Narrow(shape, item->shape()));
  if (!shape.is_fully_defined()) return UnknownShape(shape);
  return shape;
}

StatusOr<Tensor> TensorList::At(int64_t index, const Shape& expected) const {
  RUNNEL_RETURN_IF_ERROR(CheckIndex(index));
  if (const auto [item, is_zeroed] = items_[index]; item != nullptr)
    return is_zeroed ? ZerosLike(*item) : *item;
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ItemShape(expected, {}));
  return Tensor::Zeros(dtype_, shape);
}

Status TensorList::Read(const KernelContext& ctx, int output, int64_t index) const {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor item, At(index, ctx.call().expected_outputs[output].shape));
  return ctx.SetOutput(output, item);
}

Status TensorList::Stack(const KernelContext& ctx, std::span<const int64_t> indices) const {
  const ValueInfo& expected = ctx.call().expected_outputs[0];
  if (expected.dtype != dtype_)
    return InvalidArgument("the list holds ", dtype_, ", not ", expected.dtype);
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ItemShape(RowsOf(expected.shape), indices));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, InsertDim(shape, 0, std::ssize(indices))));
  ClearOutput(ctx, 0);
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    RUNNEL_RETURN_IF_ERROR(CopyItem(indices[i], OutputAt(ctx, 0, i * shape.num_elements())));
  return OkStatus();
}

Status TensorList::Concatenate(const KernelContext& ctx, std::span<const int64_t> leading) const {
  const ValueInfo& expected = ctx.call().expected_outputs[0];
  if (expected.dtype != dtype_)
    return InvalidArgument("the list holds ", dtype_, ", not ", expected.dtype);
  Shape row = RowsOf(expected.shape);
  Integers lengths;
  int64_t total = 0;
  for (int64_t i = 0; i < size(); ++i) {
    const Tensor* item = items_[i].tensor;
    const Shape& shape = item != nullptr ? item->shape() : element_shape_;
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
  for (int64_t i = 0, offset = 0; i < size(); offset += lengths[i++] * row.num_elements())
    RUNNEL_RETURN_IF_ERROR(CopyItem(i, OutputAt(ctx, 0, offset)));
  return SetIndexOutput(ctx, 1, lengths);
}

StatusOr<Tensor> ZerosLike(const Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant) return Tensor::Zeros(tensor.dtype(), tensor.shape());
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, TensorList::Of(tensor));
  TensorList zeros = *list;
  zeros.Zero();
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
  return sums->Add(*terms);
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
