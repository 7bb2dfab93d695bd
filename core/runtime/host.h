
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/core/base/memory.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/runtime/pipeline.h"
#include "runnel/core/runtime/random_streams.h"
#include "runnel/core/runtime/resource_manager.h"
#include "runnel/core/runtime/weights.h"

namespace runnel {

struct HostOptions {
  int thread_limit = 0;
  bool use_plugins = true;
  bool optimize = true;
  std::vector<std::string> readable_folders = {};
  std::shared_ptr<ResourceManager> shared_resources = std::make_shared<ResourceManager>();
  Pipeline pipeline = {};
  // For the random ops that have none of their own.
  int64_t seed = 0;
};

// Owns what a KernelHost refers to.
class Host {
 public:
  explicit Host(HostOptions options) : options_(std::move(options)) {
    RandomStreams::In(private_resources_, options_.seed);
  }

  const KernelHost& view() const { return view_; }

 private:
  const HostOptions options_;
  ThreadShare threads_{options_.thread_limit};
  const std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
  ResourceManager private_resources_;
  WeightCache weights_;
  const KernelHost view_ = {threads_,
                            *buffers_,
                            *options_.shared_resources,
                            private_resources_,
                            options_.use_plugins,
                            options_.optimize,
                            options_.readable_folders,
                            options_.pipeline,
                            weights_,
                            options_.pipeline.options().kernels};
};

}  // namespace runnel
