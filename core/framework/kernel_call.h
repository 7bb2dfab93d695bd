// What stands behind PrepareContext and KernelContext.

#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "runnel/core/base/thread_pool.h"
#include "runnel/core/framework/inference.h"
#include "runnel/core/framework/kernel.h"

namespace runnel {

class BufferPool;
class Pipeline;
class ResourceManager;
class RunControl;
class WeightCache;

// What a session lends to its kernels. It outlives everything that was prepared with it.
struct KernelHost {
  ThreadShare& threads;
  BufferPool& buffers;
  // Shared with the other sessions on the same server.
  ResourceManager& shared_resources;
  ResourceManager& private_resources;
  bool use_plugins;
  // If false, plans are not specialized, and every step is dynamic.
  bool optimize;
  const std::vector<std::string>& readable_folders;
  const Pipeline& pipeline;
  WeightCache& weights;
  // CompilerOptions::kernels.
  std::string_view kernels = "auto";
  // False where the sizes of the inputs vary, so that plans are many and must be cheap to make.
  bool unrolls_loops = true;
};

struct PreparedKernel {
  Kernel run;
  // "portable", or a plugin's name.
  std::string_view provider;
  int64_t scratch_bytes = 0;
  bool provides_outputs = false;
};

struct internal::PrepareCall {
  const NodeDef& node;
  std::span<const ValueInfo* const> inputs;
  std::span<const ValueInfo> outputs;
  const KernelHost& host;
  PreparedKernel prepared = {};
};

struct internal::KernelCall {
  const NodeDef& node;
  // Input i is slots[input_slots[i]].
  const Tensor* slots;
  std::span<const int> input_slots;
  // Slots that no later step reads.
  std::span<const int> expiring_slots = {};
  std::span<Tensor> outputs;
  // What each output must turn out to be.
  std::span<const ValueInfo> expected_outputs;
  void* scratch;
  const KernelHost& host;
  const RunControl& control;
};

}  // namespace runnel
