// TensorFlow 1's lists, which are resources.

#include <map>
#include <mutex>

#include "runnel/core/framework/resource.h"
#include "runnel/kernels/list/tensor_list.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

struct TensorArray : Resource {
  TensorArray(TensorList items, bool is_dynamic) : list(std::move(items)), grows(is_dynamic) {}

  std::mutex mutex;
  TensorList list;
  const bool grows;
  std::map<std::string, std::shared_ptr<TensorArray>> gradients;
};

Status NewArray(KernelContext& ctx) {
  const HandleType& type = ctx.call().expected_outputs[0].handle;
  // An array that held its own handle would never be freed.
  if (!IsTriviallyCopyable(type.dtype) && type.dtype != DType::kString)
    return NoKernelFor(type.dtype);
  const auto array = std::make_shared<TensorArray>(TensorList(type.dtype, type.shape),
                                                   ctx.attrs().Get<bool>("dynamic_size"));
  ctx.output<ResourceHandle>(0)[0] = {array, type};
  ctx.output<float>(1)[0] = 0;
  return array->list.Resize(Indices(ctx.input(0))[0]);
}
RUNNEL_KERNEL("TensorArrayV3", NewArray);
RUNNEL_KERNEL("TensorArrayCloseV3", DoNothing);

using Context = const KernelContext&;

PrepareFunction OnArray(Status (*use)(Context, TensorArray&)) {
  return [use](PrepareContext& prepare) -> StatusOr<Kernel> {
    prepare.ProvideOutputs();
    return [use](KernelContext& ctx) {
      const std::span<const ResourceHandle> handles = ctx.input<ResourceHandle>(0);
      auto* array =
          handles.size() == 1 ? dynamic_cast<TensorArray*>(handles[0].resource.get()) : nullptr;
      if (array == nullptr) return InvalidArgument("the handle does not refer to one TensorArray");
      const std::lock_guard lock(array->mutex);
      return use(ctx, *array);
    };
  };
}

Status Size(Context ctx, TensorArray& array) {
  return SetIndexOutput(ctx, 0, {}, {array.list.size()});
}
RUNNEL_KERNEL("TensorArraySizeV3", OnArray(Size));

Status Read(Context ctx, TensorArray& array) {
  return array.list.Read(ctx, 0, Indices(ctx.input(1))[0]);
}
RUNNEL_KERNEL("TensorArrayReadV3", OnArray(Read));

Status Gather(Context ctx, TensorArray& array) {
  return array.list.Stack(ctx, IntegersOf(ctx.input(1)));
}
RUNNEL_KERNEL("TensorArrayGatherV3", OnArray(Gather));

Status Concat(Context ctx, TensorArray& array) { return array.list.Concatenate(ctx, {}); }
RUNNEL_KERNEL("TensorArrayConcatV3", OnArray(Concat));

Status PassFlow(Context ctx, const Status& written) {
  return written.ok() ? ctx.SetOutput(0, ctx.input(3)) : written;
}

Status Write(Context ctx, TensorArray& array) {
  return PassFlow(ctx, array.list.Set(Indices(ctx.input(1))[0], ctx.input(2), array.grows));
}
RUNNEL_KERNEL("TensorArrayWriteV3", OnArray(Write));

Status Scatter(Context ctx, TensorArray& array) {
  return PassFlow(ctx, array.list.SetRows(IntegersOf(ctx.input(1)), ctx.input(2), array.grows));
}
RUNNEL_KERNEL("TensorArrayScatterV3", OnArray(Scatter));

Status Split(Context ctx, TensorArray& array) {
  return PassFlow(ctx, array.list.SetPieces(ctx.input<int64_t>(2), ctx.input(1), array.grows));
}
RUNNEL_KERNEL("TensorArraySplitV3", OnArray(Split));

Status Companion(Context ctx, TensorArray& array) {
  std::shared_ptr<TensorArray>& gradient = array.gradients[ctx.attrs().Get<std::string>("source")];
  if (gradient == nullptr) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor zeros, ZerosLike(TensorList(array.list).ToTensor()));
    gradient = std::make_shared<TensorArray>(**TensorList::Of(zeros), /*is_dynamic=*/true);
    gradient->list.set_accumulates(true);
  }
  RUNNEL_RETURN_IF_ERROR(ctx.SetOutput(
      0, Tensor::Scalar(ResourceHandle{gradient, ctx.input<ResourceHandle>(0)[0].type})));
  return ctx.SetOutput(1, ctx.input(1));
}
RUNNEL_KERNEL("TensorArrayGradV3", OnArray(Companion));

}  // namespace
}  // namespace runnel
