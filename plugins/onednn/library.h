// What every use of oneDNN shares.

#pragma once

#include <cstdint>
#include <new>

#include <oneapi/dnnl/dnnl.hpp>

#include "runnel/plugins/api/plugin_cc.h"

namespace runnel::onednn {

using DataType = dnnl::memory::data_type;
using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr int64_t kCacheLine = 64;

constexpr int64_t CeilDiv(int64_t x, int64_t y) { return (x + y - 1) / y; }
constexpr int64_t RoundUp(int64_t x, int64_t y) { return CeilDiv(x, y) * y; }

// Whether oneDNN may use all of those instructions here. ONEDNN_MAX_CPU_ISA lowers that.
bool Has(dnnl::cpu_isa instructions);

const dnnl::engine& Engine();

// What every primitive is created with.
const dnnl::primitive_attr& Attributes();

// Call it before describing a primitive, which fixes how that splits its work. Declines if memory
// is short.
void BeginPrimitives(int threads);

// oneDNN has its own exception for running out of memory, which the host would not know.
template <typename Body>
auto ReportingMemory(const Body& body) try {
  return body();
} catch (const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
  throw;
}

// Lays out buffers one after another, each on a cache line.
class ScratchPlan {
 public:
  // Returns the buffer's offset.
  int64_t Add(int64_t bytes) {
    const int64_t offset = bytes_;
    bytes_ += RoundUp(bytes, kCacheLine);
    return offset;
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace runnel::onednn
