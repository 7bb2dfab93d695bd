// Lists, optionals and TensorArrays.

#include <mutex>

#include "runnel/core/framework/resource.h"
#include "runnel/kernels/combiner.h"
#include "runnel/kernels/common.h"
#include "runnel/kernels/control/tensor_list.h"
#include "runnel/kernels/gather.h"

namespace runnel {
namespace {

int64_t IndexAt(const KernelContext& ctx, int input) { return Indices(ctx.input(input))[0]; }

PrepareFunction Providing(Kernel kernel) {
  return [kernel = std::move(kernel)](PrepareContext& ctx) -> StatusOr<Kernel> {
    ctx.ProvideOutputs();
    return kernel;
  };
}

// The shape function has worked out the type of the items.
PrepareFunction Makes(Status (*fill)(const KernelContext&, TensorList&)) {
  return Providing([fill](KernelContext& ctx) {
    const HandleType& type = ctx.call().expected_outputs[0].handle;
    TensorList list(type.dtype, type.shape);
    RUNNEL_RETURN_IF_ERROR(fill(ctx, list));
    return ctx.SetOutput(0, std::move(list).ToTensor());
  });
}

PrepareFunction Changes(Status (*change)(const KernelContext&, TensorList&)) {
  return Providing([change](KernelContext& ctx) -> Status {
    Tensor tensor = ctx.TakeInput(0);
    RUNNEL_ASSIGN_OR_RETURN(TensorList * list, TensorList::Own(tensor));
    RUNNEL_RETURN_IF_ERROR(change(ctx, *list));
    return ctx.SetOutput(0, tensor);
  });
}

PrepareFunction Reads(Status (*read)(const KernelContext&, const TensorList&)) {
  return Providing([read](KernelContext& ctx) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, TensorList::Of(ctx.input(0)));
    return read(ctx, *list);
  });
}

RUNNEL_KERNEL("EmptyTensorList", Makes([](const KernelContext& ctx, TensorList& list) {
                list = TensorList(list.dtype(), list.element_shape(), IndexAt(ctx, 1));
                return OkStatus();
              }));
RUNNEL_KERNEL("TensorListReserve", Makes([](const KernelContext& ctx, TensorList& list) {
                return list.Resize(IndexAt(ctx, 1));
              }));
RUNNEL_KERNEL("TensorListFromTensor", Makes([](const KernelContext& ctx, TensorList& list) {
                return list.SetRows(AllIndices(ctx.input(0).shape().dim(0)), ctx.input(0),
                                    /*grows=*/true);
              }));

Status Scatter(const KernelContext& ctx, TensorList& list) {
  if (ctx.num_inputs() > 3 && IndexAt(ctx, 3) != -1)
    RUNNEL_RETURN_IF_ERROR(list.Resize(IndexAt(ctx, 3)));
  return list.SetRows(IntegersOf(ctx.input(1)), ctx.input(0), /*grows=*/true);
}
RUNNEL_KERNEL("TensorListScatter", Makes(Scatter));
RUNNEL_KERNEL("TensorListScatterV2", Makes(Scatter));

Status Split(const KernelContext& ctx, TensorList& list) {
  const Tensor& whole = ctx.input(0);
  int64_t left = whole.shape().dim(0);
  for (const int64_t length : ctx.input<int64_t>(2)) {
    if (length < 0 || length > left)
      return InvalidArgument("the lengths must add up to the number of rows");
    void* const data =
        const_cast<void*>(ElementAt(whole, (whole.shape().dim(0) - left) * RowSize(whole.shape())));
    RUNNEL_RETURN_IF_ERROR(
        list.Set(list.size(), BorrowTensor(whole.dtype(), WithDim(whole.shape(), 0, length), data),
                 /*grows=*/true));
    left -= length;
  }
  return left == 0 ? OkStatus() : InvalidArgument("the lengths must add up to the number of rows");
}
RUNNEL_KERNEL("TensorListSplit", Makes(Split));

RUNNEL_KERNEL("TensorListSetItem", Changes([](const KernelContext& ctx, TensorList& list) {
                return list.Set(IndexAt(ctx, 1), ctx.input(2),
                                ctx.attrs().Get<bool>("resize_if_index_out_of_bounds"));
              }));
RUNNEL_KERNEL("TensorListPushBack", Changes([](const KernelContext& ctx, TensorList& list) {
                return list.Set(list.size(), ctx.input(1), /*grows=*/true);
              }));
RUNNEL_KERNEL("TensorListPopBack", Changes([](const KernelContext& ctx, TensorList& list) {
                if (list.size() == 0) return InvalidArgument("the list is empty");
                RUNNEL_RETURN_IF_ERROR(list.Read(ctx, 1, list.size() - 1));
                return list.Resize(list.size() - 1);
              }));
RUNNEL_KERNEL("TensorListScatterIntoExistingList",
              Changes([](const KernelContext& ctx, TensorList& list) {
                return list.SetRows(IntegersOf(ctx.input(2)), ctx.input(1), /*grows=*/true);
              }));
RUNNEL_KERNEL("TensorListResize", Changes([](const KernelContext& ctx, TensorList& list) {
                return list.Resize(IndexAt(ctx, 1));
              }));

Status Length(const KernelContext& ctx, const TensorList& list) {
  return SetIndexOutput(ctx, 0, {}, {list.size()});
}
Status Item(const KernelContext& ctx, const TensorList& list) {
  return list.Read(ctx, 0, IndexAt(ctx, 1));
}
Status Items(const KernelContext& ctx, const TensorList& list) {
  return list.Stack(ctx, IntegersOf(ctx.input(1)));
}

RUNNEL_KERNEL("TensorListLength", Reads(Length));
RUNNEL_KERNEL("TensorListGetItem", Reads(Item));
RUNNEL_KERNEL("TensorListGather", Reads(Items));
RUNNEL_KERNEL("TensorListStack", Reads([](const KernelContext& ctx, const TensorList& list) {
                return list.Stack(ctx, AllIndices(list.size()));
              }));
RUNNEL_KERNEL("TensorListConcatV2", Reads([](const KernelContext& ctx, const TensorList& list) {
                return list.Concatenate(ctx, ctx.input<int64_t>(2));
              }));
RUNNEL_KERNEL("TensorListElementShape", Reads([](const KernelContext& ctx, const TensorList& list) {
                const std::span<const int64_t> dims = list.element_shape().dims();
                return list.element_shape().has_rank()
                           ? SetIndexOutput(ctx, 0, Integers(dims.begin(), dims.end()))
                           : SetIndexOutput(ctx, 0, {}, {-1});
              }));

// Gradients with respect to lists are lists, which must be cleared and added.

StatusOr<Tensor> ZerosLike(const Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant) return Tensor::Zeros(tensor.dtype(), tensor.shape());
  RUNNEL_ASSIGN_OR_RETURN(const TensorList* list, TensorList::Of(tensor));
  TensorList zeros = *list;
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

PrepareFunction OfVariants(Kernel kernel) {
  return [prepare = Providing(std::move(kernel))](PrepareContext& ctx) {
    return ctx.input_dtype(0) == DType::kVariant ? prepare(ctx) : NoKernelFor(ctx.input_dtype(0));
  };
}

RUNNEL_KERNEL("ZerosLike", OfVariants([](KernelContext& ctx) -> Status {
                RUNNEL_ASSIGN_OR_RETURN(const Tensor zeros, ZerosLike(ctx.input(0)));
                return ctx.SetOutput(0, zeros);
              }));

RUNNEL_KERNEL("AddN", OfVariants([](KernelContext& ctx) {
                Tensor sum = ctx.TakeInput(0);
                for (int i = 1; i < ctx.num_inputs(); ++i)
                  RUNNEL_RETURN_IF_ERROR(AddTo(sum, ctx.input(i)));
                return ctx.SetOutput(0, sum);
              }));

Status HoldInputs(const KernelContext& ctx, TensorList& list) {
  for (int i = 0; i < ctx.num_inputs(); ++i)
    RUNNEL_RETURN_IF_ERROR(list.Set(i, ctx.input(i), /*grows=*/true));
  return OkStatus();
}
RUNNEL_KERNEL("OptionalFromValue", Makes(HoldInputs));
RUNNEL_KERNEL("OptionalNone", Makes(HoldInputs));
RUNNEL_KERNEL("OptionalHasValue", Reads([](const KernelContext& ctx, const TensorList& list) {
                return ctx.SetOutput(0, Tensor::Scalar(list.size() > 0));
              }));
RUNNEL_KERNEL("OptionalGetValue", Reads([](const KernelContext& ctx, const TensorList& list) {
                for (int i = 0; i < std::ssize(ctx.call().outputs); ++i)
                  RUNNEL_RETURN_IF_ERROR(list.Read(ctx, i, i));
                return OkStatus();
              }));

struct TensorArray : Resource {
  TensorArray(TensorList items, bool is_dynamic) : list(std::move(items)), grows(is_dynamic) {}

  std::mutex mutex;
  TensorList list;
  const bool grows;
};

RUNNEL_KERNEL(
    "TensorArrayV3", +[](KernelContext& ctx) {
      const HandleType& type = ctx.call().expected_outputs[0].handle;
      // An array that held its own handle would never be freed.
      if (!IsPlain(type.dtype) && type.dtype != DType::kString) return NoKernelFor(type.dtype);
      const auto array = std::make_shared<TensorArray>(TensorList(type.dtype, type.shape),
                                                       ctx.attrs().Get<bool>("dynamic_size"));
      ctx.output<ResourceHandle>(0)[0] = {array, type};
      ctx.output<float>(1)[0] = 0;
      return array->list.Resize(IndexAt(ctx, 0));
    });

PrepareFunction OnArray(std::function<Status(const KernelContext&, TensorArray&)> use) {
  return Providing([use = std::move(use)](KernelContext& ctx) {
    const std::span<const ResourceHandle> handles = ctx.input<ResourceHandle>(0);
    auto* array =
        handles.size() == 1 ? dynamic_cast<TensorArray*>(handles[0].resource.get()) : nullptr;
    if (array == nullptr) return InvalidArgument("the handle does not refer to one TensorArray");
    const std::lock_guard lock(array->mutex);
    return use(ctx, *array);
  });
}

PrepareFunction ReadsArray(Status (*read)(const KernelContext&, const TensorList&)) {
  return OnArray(
      [read](const KernelContext& ctx, TensorArray& array) { return read(ctx, array.list); });
}

RUNNEL_KERNEL("TensorArraySizeV3", ReadsArray(Length));
RUNNEL_KERNEL("TensorArrayReadV3", ReadsArray(Item));
RUNNEL_KERNEL("TensorArrayGatherV3", ReadsArray(Items));
RUNNEL_KERNEL("TensorArrayConcatV3",
              ReadsArray([](const KernelContext& ctx, const TensorList& list) {
                return list.Concatenate(ctx, {});
              }));

RUNNEL_KERNEL("TensorArrayWriteV3", OnArray([](const KernelContext& ctx, TensorArray& array) {
                RUNNEL_RETURN_IF_ERROR(array.list.Set(IndexAt(ctx, 1), ctx.input(2), array.grows));
                return ctx.SetOutput(0, ctx.input(3));
              }));

RUNNEL_KERNEL("TensorArrayScatterV3", OnArray([](const KernelContext& ctx, TensorArray& array) {
                RUNNEL_RETURN_IF_ERROR(
                    array.list.SetRows(IntegersOf(ctx.input(1)), ctx.input(2), array.grows));
                return ctx.SetOutput(0, ctx.input(3));
              }));

}  // namespace
}  // namespace runnel
