// A header-only C++ layer over the plugin ABI, for plugins' kernels. It is compiled into the
// plugin, so exceptions are safe on this side of it.
//
//   class Scale {
//    public:
//     explicit Scale(const plugin::Context& context);  // Prepare; may throw plugin::Decline.
//     void Run(const plugin::Context& context) const;
//   };
//   plugin::RegisterKernel<Scale>(registrar, "Scale");

#pragma once

#include <atomic>
#include <exception>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runnel/plugins/api/plugin.h"

namespace runnel::plugin {

// RunnelPluginEntry must set this.
__attribute__((visibility("hidden"))) inline const RunnelHost* host = nullptr;

// Thrown from a kernel's constructor, it passes the node on to another kernel.
class Decline : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Tensor : RunnelTensor {
  Tensor() : RunnelTensor() { struct_size = sizeof(RunnelTensor); }
  std::span<const int64_t> shape() const {
    return {dims, static_cast<size_t>(rank < 0 ? 0 : rank)};
  }
};

// What the node does not have throws std::out_of_range.
class Context {
 public:
  explicit Context(RunnelContext* context) : context_(context) {}

  int num_inputs() const { return host->num_inputs(context_); }
  Tensor input(int index) const { return GetTensor(host->input, index); }
  Tensor output(int index) const { return GetTensor(host->output, index); }

  int64_t IntAttr(const char* name) const { return GetAttr(host->attr_int, name); }
  int64_t IntAttrOr(const char* name, int64_t otherwise) const {
    int64_t value = 0;
    return host->attr_int(context_, name, &value) ? value : otherwise;
  }
  float FloatAttr(const char* name) const { return GetAttr(host->attr_float, name); }
  std::string_view StringAttr(const char* name) const { return GetAttr(host->attr_string, name); }
  std::span<const int64_t> IntsAttr(const char* name) const {
    const int64_t* values = nullptr;
    size_t count = 0;
    if (!host->attr_ints(context_, name, &values, &count)) throw NoSuchAttr(name);
    return {values, count};
  }

  int thread_limit() const { return host->thread_limit(context_); }
  void RequestScratch(size_t bytes) const { host->request_scratch(context_, bytes); }
  char* scratch() const { return static_cast<char*>(host->scratch(context_)); }

  // If tasks throw, one of their exceptions is thrown here, when all have ended.
  template <typename Task>
  void RunTasks(int count, Task task) const {
    struct Job {
      Task& task;
      std::atomic<bool> has_failed = false;
      std::exception_ptr exception = nullptr;
    } job = {task};
    const auto run = [](void* erased, int32_t index) noexcept {
      Job& own = *static_cast<Job*>(erased);
      try {
        own.task(index);
      } catch (...) {
        if (!own.has_failed.exchange(true)) own.exception = std::current_exception();
      }
    };
    host->run_tasks(context_, count, run, &job);
    if (job.exception) std::rethrow_exception(job.exception);
  }

 private:
  static std::out_of_range NoSuchAttr(const char* name) {
    return std::out_of_range(std::string("no attribute '") + name + "' of that kind");
  }

  Tensor GetTensor(bool (*get)(RunnelContext*, int32_t, RunnelTensor*), int index) const {
    Tensor tensor;
    if (!get(context_, index, &tensor)) throw std::out_of_range("no such input or output");
    return tensor;
  }

  template <typename T>
  T GetAttr(bool (*get)(RunnelContext*, const char*, T*), const char* name) const {
    T value = {};
    if (!get(context_, name, &value)) throw NoSuchAttr(name);
    return value;
  }

  RunnelContext* context_;
};

// Calls `body`, and turns what it throws into a failure of the node.
template <typename Body>
RunnelCode Guard(RunnelContext* context, const Body& body) noexcept {
  try {
    body();
    return RUNNEL_OK;
  } catch (const Decline& reason) {
    return host->fail(context, RUNNEL_UNIMPLEMENTED, reason.what());
  } catch (const std::bad_alloc&) {
    return host->fail(context, RUNNEL_RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::exception& error) {
    return host->fail(context, RUNNEL_INTERNAL, error.what());
  }
}

template <typename Kernel>
void RegisterKernel(RunnelRegistrar* registrar, const char* op) {
  const RunnelKernelDef kernel = {
      .struct_size = sizeof(RunnelKernelDef),
      .op = op,
      .prepare =
          [](RunnelContext* context, void** state) {
            return Guard(context, [&] { *state = new Kernel(Context(context)); });
          },
      .run =
          [](RunnelContext* context, const void* state) {
            return Guard(context,
                         [&] { static_cast<const Kernel*>(state)->Run(Context(context)); });
          },
      .destroy = [](void* state) { delete static_cast<Kernel*>(state); }};
  host->register_kernel(registrar, &kernel);
}

}  // namespace runnel::plugin
