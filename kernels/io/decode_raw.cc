// Reading the bytes of strings as numbers.

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// The padded op has the length as a second input.
Status DecodeRaw(KernelContext& ctx) {
  const std::span<const std::string> input = ctx.input<std::string>(0);
  const int size = SizeOf(ctx.attrs().Get<DType>("out_type"));
  const int64_t length = ctx.num_inputs() > 1 ? ctx.input<int32_t>(1)[0]
                         : input.empty()      ? 0
                                              : std::ssize(input[0]);
  const auto has_length = [&](const std::string& bytes) { return std::ssize(bytes) == length; };
  if (length % size != 0 || (ctx.num_inputs() == 1 && !std::ranges::all_of(input, has_length))) {
    return InvalidArgument("the strings must have one length, which is a multiple of ", size);
  }
  RUNNEL_RETURN_IF_ERROR(
      ctx.AllocateOutput(0, ConcatShapes(ctx.input(0).shape(), {length / size})));
  ClearOutput(ctx, 0);
  char* const output = static_cast<char*>(ctx.output_data(0));
  for (int64_t i = 0; i < std::ssize(input); ++i) input[i].copy(output + i * length, length);
  if (ctx.attrs().Get<bool>("little_endian")) return OkStatus();
  for (int64_t at = 0; at < ByteSize(ctx.output(0)); at += size)
    std::reverse(output + at, output + at + size);
  return OkStatus();
}
RUNNEL_KERNEL("DecodeRaw", DecodeRaw);
RUNNEL_KERNEL("DecodePaddedRaw", DecodeRaw);

}  // namespace
}  // namespace runnel
