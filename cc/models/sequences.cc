#include "runnel/cc/models/sequences.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/kernels/list/tensor_list.h"

namespace runnel {
namespace {

StatusOr<Tensor> ListOf(DType dtype, const std::vector<Tensor>& items) {
  TensorList list(dtype, Shape::UnknownRank());
  for (const Tensor& item : items) {
    if (!item.has_value()) return InvalidArgument("item ", list.size(), " has no value");
    RUNNEL_RETURN_IF_ERROR(list.Set(list.size(), item, /*grows=*/true));
  }
  return std::move(list).ToTensor();
}

}  // namespace

StatusOr<Tensor> MakeSequence(DType dtype, const std::vector<Tensor>& items) {
  if (!IsValid(dtype)) return InvalidArgument("a sequence needs the type of its items");
  return ListOf(dtype, items);
}

StatusOr<Tensor> MakeOptional(const Tensor& value) { return ListOf(DType::kInvalid, {value}); }

StatusOr<std::vector<Tensor>> ItemsOf(const Tensor& container) {
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, TensorList::Of(container));
  std::vector<Tensor> items(list->size());
  for (int64_t i = 0; i < list->size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(items[i], list->At(i));
  }
  return items;
}

bool IsOptional(const Tensor& tensor) {
  const StatusOr<const TensorList*> list = TensorList::Of(tensor);
  return list.ok() && !IsValid((*list)->dtype());
}

}  // namespace runnel
