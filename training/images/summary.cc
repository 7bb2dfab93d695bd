// Shows a batch of images in TensorBoard.

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/training/images/images.h"

namespace runnel::images {

training::Summary ImageSummary(const std::string& tag, const Output& batch, int64_t count) {
  const auto write = [=](const training::SummaryWriter& writer, const Tensor& images,
                         int64_t step) {
    if (images.shape().rank() != 4)
      return InvalidArgument("a batch of images must have 4 dimensions, not ", images.shape());
    const Shape shape = SubShape(images.shape(), 1, 4);
    char* next = const_cast<char*>(static_cast<const char*>(images.data()));
    for (int64_t i = 0; i < std::min(count, images.shape().dim(0)); ++i) {
      const Tensor image = BorrowTensor(images.dtype(), shape, next);
      next += ByteSize(image);
      RUNNEL_ASSIGN_OR_RETURN(const std::string png, EncodePng(image));
      RUNNEL_RETURN_IF_ERROR(writer.Image(absl::StrCat(tag, "/", i), png, shape, step));
    }
    return OkStatus();
  };
  return {tag, batch, write};
}

}  // namespace runnel::images
