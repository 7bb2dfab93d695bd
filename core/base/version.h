#pragma once

namespace runnel::internal {

inline constexpr const char* kVersion = "0.1.0-dev";

}  // namespace runnel::internal
