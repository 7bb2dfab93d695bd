#include "runnel/plugins/onednn/library.h"

#include <sys/mman.h>

#include <oneapi/dnnl/dnnl_threadpool.h>

namespace runnel::onednn {

bool Has(dnnl::cpu_isa instructions) {
  // The number of a set has the bits of all those that it includes.
  static const auto kPresent = static_cast<unsigned>(dnnl::get_effective_cpu_isa());
  return (static_cast<unsigned>(instructions) & ~kPresent) == 0;
}

const dnnl::engine& Engine() {
  static const auto* const kEngine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *kEngine;
}

const dnnl::primitive_attr& Attributes() {
  static const auto* const kAttributes = [] {
    auto* attributes = new dnnl::primitive_attr;
    // With oneDNN's own scratch, threads that run one primitive corrupt each other's results.
    attributes->set_scratchpad_mode(dnnl::scratchpad_mode::user);
    // Whatever oneDNN's environment variables say, float means float.
    attributes->set_fpmath_mode(dnnl::fpmath_mode::strict);
    return attributes;
  }();
  return *kAttributes;
}

void BeginPrimitives(int threads) {
  // oneDNN does not check every allocation, and crashes if it cannot map a buffer for the code that
  // it generates. The host's kernels need none.
  constexpr size_t kBytes = size_t{32} << 20;
  void* const space =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (space == MAP_FAILED) throw plugin::Decline("memory is short");
  munmap(space, kBytes);
  // The setting is this thread's own.
  dnnl_threadpool_interop_set_max_concurrency(threads);
}

}  // namespace runnel::onednn
