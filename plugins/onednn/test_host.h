// A host for tests that call the plugin's kernels directly. It runs tasks one after another.

#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <vector>

#include "runnel/plugins/api/plugin.h"

// Memory that is aligned as a host's, and full of NaN.
struct Bytes {
  struct alignas(64) Line {
    char bytes[64];
  };
  void Reset(size_t size) {
    lines.resize((size + 63) / 64 + 1);
    std::memset(data(), 0xFF, lines.size() * 64);
  }
  char* data() { return lines[0].bytes; }
  template <typename T>
  T& at(int64_t index) {
    return reinterpret_cast<T*>(data())[index];
  }
  std::vector<Line> lines;
};

struct RunnelContext {
  int threads = 1;
  // a, b, their zero points, and attention's values.
  std::array<Bytes, 5> inputs;
  Bytes result, scratch, packed;
  bool is_packed = false;
  bool is_reversible = false;
  std::function<void(const RunnelBlock&)> finish;
};

namespace runnel::onednn {

inline RunnelHost TestHost() {
  RunnelHost host = {};
  host.thread_limit = [](RunnelContext* c) { return c->threads; };
  host.request_scratch = [](RunnelContext* c, size_t bytes) {
    c->scratch.Reset(bytes);
    return true;
  };
  host.scratch = [](RunnelContext* c) -> void* { return c->scratch.data(); };
  host.output = [](RunnelContext* c, int32_t, RunnelTensor* tensor) {
    tensor->data = c->result.data();
    return true;
  };
  host.run_tasks = [](RunnelContext*, int32_t count, void (*task)(void*, int32_t), void* argument) {
    while (count > 0) task(argument, --count);
  };
  host.request_packing = [](RunnelContext* c, const char*, size_t bytes, bool is_reversible) {
    c->packed.Reset(bytes);
    c->is_reversible = is_reversible;
    return c->is_packed = true;
  };
  host.operand_data = [](RunnelContext* c, const RunnelOperand* operand) -> const void* {
    if (operand->input < 0) return nullptr;
    return (operand->input == 1 && c->is_packed ? c->packed : c->inputs[operand->input]).data();
  };
  host.finish = [](RunnelContext* c, int32_t, const RunnelBlock* block) { c->finish(*block); };
  return host;
}

}  // namespace runnel::onednn
