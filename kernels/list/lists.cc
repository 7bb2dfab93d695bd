// Ops on lists. An optional is held as a list too, so its ops are here, as are ZerosLike and AddN
// for both.

#include <mutex>

#include "runnel/kernels/list/tensor_list.h"
#include "runnel/kernels/support/common.h"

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

RUNNEL_KERNEL("TensorListSplit", Makes([](const KernelContext& ctx, TensorList& list) {
                return list.SetPieces(ctx.input<int64_t>(2), ctx.input(0), /*grows=*/true);
              }));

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

}  // namespace
}  // namespace runnel
