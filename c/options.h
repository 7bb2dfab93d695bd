// What sessions and eager contexts take from TensorFlow's options, and their one device.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runnel/c/c_api.h"
#include "runnel/cc/session/session_options.h"
#include "runnel/core/base/status.h"

namespace runnel::c {

inline constexpr const char* kDeviceName = "/job:localhost/replica:0/task:0/device:CPU:0";

// Of a ConfigProto. For each, 0 is no limit.
struct Config {
  int threads = 0;
  int64_t timeout_ms = 0;
};

// Of a RunOptions. 0 if it has none.
StatusOr<int64_t> ReadTimeoutMs(std::string_view run_options);

// Null gives the defaults.
StatusOr<SessionOptions> SessionOptionsOf(const TF_SessionOptions* options);

}  // namespace runnel::c

struct TF_SessionOptions {
  std::string target;
  runnel::c::Config config;
};

struct TFE_ContextOptions {
  runnel::c::Config config;
};
