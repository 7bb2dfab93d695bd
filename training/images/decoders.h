// Each gives uint8 [height, width, channels], for 1 or 3 channels. The libraries' error handlers
// must not return, so they throw: call these under CatchExceptions.

#pragma once

#include <string_view>

#include "runnel/core/framework/tensor.h"

namespace runnel::images::internal {

inline constexpr int64_t kMaxPixels = 1 << 27;

StatusOr<Tensor> DecodePng(std::string_view bytes, int channels);
StatusOr<Tensor> DecodeJpeg(std::string_view bytes, int channels);

}  // namespace runnel::images::internal
