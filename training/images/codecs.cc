#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/training/images/images.h"

namespace runnel::images {
namespace {

constexpr int64_t kMaxPixels = 1 << 27;

// Both decoders give four bytes for each pixel.
StatusOr<Tensor> AllocatePixels(int64_t height, int64_t width) {
  if (height * width > kMaxPixels)
    return ResourceExhausted("an image of ", width, "x", height,
                             " is past the limit of 2^27 pixels");
  return Tensor::Zeros(DType::kUInt8, {height, width, 4});
}

StatusOr<Tensor> DecodePng(std::string_view bytes) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, void (*)(png_imagep)> cleanup(&png, png_image_free);
  const auto damaged = [&] { return DataLoss("the PNG is damaged: ", std::string(png.message)); };
  if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()) == 0) return damaged();
  png.format = PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  RUNNEL_ASSIGN_OR_RETURN(Tensor pixels, AllocatePixels(png.height, png.width));
  if (png_image_finish_read(&png, nullptr, MutableData(pixels), 0, nullptr) == 0) return damaged();
  return pixels;
}

// Adobe's files hold each ink's complement.
void InksToRgb(std::span<uint8_t> pixels) {
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = pixels[i] * pixels[i | 3] / 255;
}

StatusOr<Tensor> DecodeJpeg(std::string_view bytes) {
  const std::unique_ptr<void, void (*)(tjhandle)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  if (decoder == nullptr) return ResourceExhausted("out of memory");
  const auto damaged = [&] {
    return DataLoss("the JPEG is damaged: ", tj3GetErrorStr(decoder.get()));
  };
  const auto* const data = reinterpret_cast<const unsigned char*>(bytes.data());
  tj3Set(decoder.get(), TJPARAM_SCANLIMIT, 500);
  if (tj3DecompressHeader(decoder.get(), data, bytes.size()) != 0) return damaged();
  const int64_t height = tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT);
  if (height <= 0) return DataLoss("the JPEG is damaged: it holds no image");
  RUNNEL_ASSIGN_OR_RETURN(Tensor pixels,
                          AllocatePixels(height, tj3Get(decoder.get(), TJPARAM_JPEGWIDTH)));
  const int colors = tj3Get(decoder.get(), TJPARAM_COLORSPACE);
  const bool has_inks = colors == TJCS_CMYK || colors == TJCS_YCCK;
  const std::span<uint8_t> to = *pixels.mutable_values<uint8_t>();
  if (tj3Decompress8(decoder.get(), data, bytes.size(), to.data(), 0,
                     has_inks ? TJPF_CMYK : TJPF_RGBX) != 0) {
    return damaged();
  }
  if (has_inks) InksToRgb(to);
  return pixels;
}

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
  const bool is_png = bytes.starts_with("\x89PNG");
  if (!is_png && !bytes.starts_with("\xFF\xD8")) return DataLoss("it is neither a PNG nor a JPEG");
  RUNNEL_ASSIGN_OR_RETURN(const Tensor pixels, is_png ? DecodePng(bytes) : DecodeJpeg(bytes));
  RUNNEL_ASSIGN_OR_RETURN(Tensor image,
                          AllocateTensor(DType::kUInt8, WithDim(pixels.shape(), 2, channels)));
  const std::span<const uint8_t> from = *pixels.values<uint8_t>();
  auto* to = static_cast<uint8_t*>(MutableData(image));
  for (size_t i = 0; i < from.size(); i += 4, to += channels) {
    if (channels == 3) {
      std::copy_n(&from[i], 3, to);
    } else {
      *to = (299 * from[i] + 587 * from[i + 1] + 114 * from[i + 2] + 500) / 1000;  // ITU-R BT.601.
    }
  }
  return image;
}

StatusOr<std::string> EncodePng(const Tensor& image) {
  const Shape& shape = image.shape();
  const int64_t channels = shape.dim(2);
  if (shape.rank() != 3 || (channels != 1 && channels != 3 && channels != 4) ||
      image.num_elements() == 0 || image.num_elements() / channels > kMaxPixels) {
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
