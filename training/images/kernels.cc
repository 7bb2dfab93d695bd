// The kernels of DecodeJpeg and DecodePng. As in TensorFlow, each takes both formats.

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel.h"
#include "training/images/decoders.h"

namespace runnel::images::internal {
namespace {

DecodeOptions OptionsOf(const Attrs& attrs) {
  DecodeOptions options = {.channels = static_cast<int>(attrs.Get<int64_t>("channels")),
                           .fast_dct = true};
  if (attrs.Find("dtype") != nullptr) {
    options.keeps_16_bits = attrs.Get<DType>("dtype") == DType::kUInt16;
  } else {
    options.ratio = static_cast<int>(attrs.Get<int64_t>("ratio"));
    options.fancy_upsampling = attrs.Get<bool>("fancy_upscaling");
    options.fast_dct = attrs.Get<std::string>("dct_method") != "INTEGER_ACCURATE";
  }
  return options;
}

Status DecodeInput(KernelContext& ctx) {
  const std::string& bytes = ctx.input<std::string>(0)[0];
  const DecodeOptions options = OptionsOf(ctx.attrs());
  const StatusOr<Tensor> image = Decode(bytes, options);
  // To an op, a damaged file is a bad input.
  if (image.status().code() == StatusCode::kDataLoss)
    return InvalidArgument(image.status().message());
  RUNNEL_RETURN_IF_ERROR(image.status());
  if (!options.keeps_16_bits || image->dtype() == DType::kUInt16) return ctx.SetOutput(0, *image);
  // TensorFlow repeats each byte of a PNG, and shifts those of a JPEG.
  const int scale = IsPng(bytes) ? 257 : 256;
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, image->shape()));
  std::ranges::transform(*image->values<uint8_t>(), ctx.output<uint16_t>(0).begin(),
                         [&](uint8_t sample) { return sample * scale; });
  return OkStatus();
}
RUNNEL_KERNEL("DecodeJpeg", DecodeInput);
RUNNEL_KERNEL("DecodePng", DecodeInput);

}  // namespace
}  // namespace runnel::images::internal
