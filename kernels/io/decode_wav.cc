// Reads WAV files of 16-bit PCM.

#include <cstring>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// In all channels together: 1 GiB of floats.
constexpr int64_t kMaxSamples = 1 << 28;
constexpr uint16_t kPcm = 1;
// The real encoding then follows the usual fields.
constexpr uint16_t kExtensible = 0xFFFE;

// The bytes must be there.
template <typename T>
T NumberAt(std::string_view bytes, size_t offset) {
  T number;
  std::memcpy(&number, bytes.data() + offset, sizeof(number));
  return number;
}

StatusOr<std::string_view> FindChunk(std::string_view file, std::string_view id) {
  for (size_t at = 12; at + 8 <= file.size();) {
    const size_t size = NumberAt<uint32_t>(file, at + 4);
    if (size > file.size() - at - 8) return InvalidArgument("the WAV file is truncated");
    if (file.substr(at, 4) == id) return file.substr(at + 8, size);
    at += 8 + size + size % 2;
  }
  return InvalidArgument("the WAV file has no '", id, "' chunk");
}

struct Wav {
  int64_t channels;
  int32_t sample_rate;
  std::string_view samples;
};

StatusOr<Wav> ParseWav(std::string_view file) {
  if (file.size() < 12 || !file.starts_with("RIFF") || file.substr(8, 4) != "WAVE")
    return InvalidArgument("it is not a WAV file");
  RUNNEL_ASSIGN_OR_RETURN(const std::string_view format, FindChunk(file, "fmt "));
  if (format.size() < 16) return InvalidArgument("the WAV file's 'fmt ' chunk is too short");
  auto encoding = NumberAt<uint16_t>(format, 0);
  if (encoding == kExtensible && format.size() >= 26) encoding = NumberAt<uint16_t>(format, 24);
  const auto bits = NumberAt<uint16_t>(format, 14);
  if (encoding != kPcm || bits != 16) {
    return InvalidArgument("the WAV file must hold 16-bit PCM, but has ", bits,
                           " bits in encoding ", encoding);
  }
  const int64_t channels = NumberAt<uint16_t>(format, 2);
  const auto sample_rate = NumberAt<int32_t>(format, 4);
  const auto frame_bytes = NumberAt<uint16_t>(format, 12);
  if (channels == 0 || sample_rate <= 0 || frame_bytes != 2 * channels) {
    return InvalidArgument("the WAV file cannot have ", channels, " channels at ", sample_rate,
                           " Hz in frames of ", frame_bytes, " bytes");
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::string_view samples, FindChunk(file, "data"));
  return Wav{channels, sample_rate, samples};
}

Status DecodeWav(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Wav wav, ParseWav(ctx.input<std::string>(0)[0]));
  const auto desired = [&](const char* attr, int64_t own) {
    return ctx.attrs().Get<int64_t>(attr) < 0 ? own : ctx.attrs().Get<int64_t>(attr);
  };
  const int64_t stored = std::ssize(wav.samples) / (2 * wav.channels);
  const int64_t frames = desired("desired_samples", stored);
  const int64_t channels = desired("desired_channels", wav.channels);
  if (MultiplySizes(frames, channels) > kMaxSamples) {
    return ResourceExhausted(frames, " samples in each of ", channels,
                             " channels are past the limit of 2^28");
  }
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, {frames, channels}));
  ClearOutput(ctx, 0);
  const std::span<float> audio = ctx.output<float>(0);
  for (int64_t frame = 0; frame < std::min(frames, stored); ++frame) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t index = frame * wav.channels + std::min(channel, wav.channels - 1);
      audio[frame * channels + channel] = NumberAt<int16_t>(wav.samples, 2 * index) / 32768.0F;
    }
  }
  return SetIndexOutput(ctx, 1, {}, {wav.sample_rate});
}

// It allocates its outputs itself, so that the limit comes first.
RUNNEL_KERNEL("DecodeWav", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  ctx.ProvideOutputs();
  return DecodeWav;
});

}  // namespace
}  // namespace runnel
