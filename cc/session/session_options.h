// Where a Session runs, and with what.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/distributed/connection_options.h"
#include "runnel/core/framework/compiler_options.h"

namespace runnel {

struct SessionOptions {
  // Empty for variables of the session's own. With a Server's target(), such as "grpc://host:port",
  // it runs there and shares that server's.
  std::string target = {};
  // The most threads that work for the session at once, plugins included, unless more than that
  // are calling it. 0 means one for each CPU. With the same number, results repeat bit for bit.
  int threads = 0;
  // If false, no plugin is loaded and only the portable kernels run.
  bool use_plugins = true;
  // If false, the ops run one by one as they were written, with nothing worked out in advance. It
  // is slower, and serves to tell whether a wrong result comes from the compiler.
  bool optimize = true;
  // The only folders under which ops may read files, such as checkpoints and vocabularies. For a
  // grpc:// target, each server has its own instead.
  std::vector<std::string> readable_folders = {};
  // A run first runs the initializers that the session has not come to yet, with the same feeds. It
  // leaves out each that would write a variable that has a value.
  bool auto_initialize = false;
  CompilerOptions compiler = {};
  // For a grpc:// target. Without TLS files, a session on a Server of this process takes that
  // one's.
  ConnectionOptions connection = {};
};

}  // namespace runnel
