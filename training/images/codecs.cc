// Between tensors and the bytes of image files.

#include <png.h>

#include <algorithm>
#include <cmath>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/training/images/images.h"
#include "training/images/decoders.h"

namespace runnel::images {
namespace {

StatusOr<Tensor> AsBytes(const Tensor& image) {
  if (image.dtype() == DType::kUInt8) return image;
  if (!IsFloating(image.dtype()))
    return InvalidArgument("an image must be uint8 or floating-point, not ", image.dtype());
  RUNNEL_ASSIGN_OR_RETURN(Tensor scaled, image.ConvertTo(DType::kFloat));
  RUNNEL_ASSIGN_OR_RETURN(const std::span<float> values, scaled.mutable_values<float>());
  for (float& value : values) value = value > 0 ? std::round(std::min(value, 1.0F) * 255) : 0;
  return scaled.ConvertTo(DType::kUInt8);
}

}  // namespace

StatusOr<Tensor> Decode(std::string_view bytes, int channels) {
  if (channels != 1 && channels != 3)
    return InvalidArgument("cannot decode to ", channels, " channels");
  return internal::Decode(bytes, {.channels = channels});
}

StatusOr<std::string> EncodePng(const Tensor& image) {
  const Shape& shape = image.shape();
  const int64_t channels = shape.dim(2);
  if (shape.rank() != 3 || (channels != 1 && channels != 3 && channels != 4) ||
      image.num_elements() == 0 || image.num_elements() / channels > internal::kMaxPixels) {
    return InvalidArgument("an image must be [height, width, 1, 3 or 4], of 1 to 2^27 pixels, not ",
                           shape);
  }
  RUNNEL_ASSIGN_OR_RETURN(const Tensor pixels, AsBytes(image));
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.height = shape.dim(0);
  png.width = shape.dim(1);
  png.format = channels == 1 ? PNG_FORMAT_GRAY : channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    return InvalidArgument("cannot encode the image: ", std::string(png.message));
  bytes.resize(size);
  return bytes;
}

}  // namespace runnel::images
