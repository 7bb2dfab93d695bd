// A header-only C++ layer over the plugin ABI, for plugins' kernels. It is compiled into the
// plugin, so exceptions are safe on this side of it.
//
//   class Scale {
//    public:
//     explicit Scale(const plugin::Context& context);  // Prepare; may throw plugin::Decline.
//     void Run(const plugin::Context& context) const;
//   };
//   plugin::RegisterKernel<Scale>(registrar, "Scale");
//
// RegisterProvider, at the end, does the same for fused matmuls, convolutions and attention.

#pragma once

#include <atomic>
#include <exception>
#include <memory>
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

  // These are for providers.
  void RequestPacking(const std::string& layout, size_t bytes, bool is_reversible) const {
    if (!host->request_packing(context_, layout.c_str(), bytes, is_reversible))
      throw std::logic_error("the operand cannot be packed");
  }
  template <typename T = void>
  const T* DataOf(const RunnelOperand& operand) const {
    return static_cast<const T*>(host->operand_data(context_, &operand));
  }
  void Finish(int worker, const RunnelBlock& block) const {
    host->finish(context_, worker, &block);
  }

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

// What a provider has prepared for one offer, which outlives it. See RunnelProviderDef.
class ClaimedKernel {
 public:
  virtual ~ClaimedKernel() = default;
  virtual void Run(const Context& context) const = 0;
  virtual void Pack(const Context& /*context*/, const void* /*b*/, void* /*packed*/) const {}
  // An exception here ends the process.
  virtual void Unpack(const void* /*packed*/, void* /*b*/) const {}
};

// `Prepare` may throw Decline. If `Claim` throws anything, it declines.
template <bool (*Claim)(const RunnelOffer&, RunnelClaim&),
          std::unique_ptr<ClaimedKernel> (*Prepare)(const Context&, const RunnelOffer&)>
void RegisterProvider(RunnelRegistrar* registrar) {
  static constexpr auto kKernelOf = [](const void* state) {
    return static_cast<const ClaimedKernel*>(state);
  };
  const RunnelProviderDef provider = {
      .struct_size = sizeof(RunnelProviderDef),
      .claim =
          [](const RunnelOffer* offer, RunnelClaim* claim) {
            try {
              return Claim(*offer, *claim);
            } catch (const std::exception&) {
              return false;
            }
          },
      .prepare =
          [](RunnelContext* context, const RunnelOffer* offer, void** state) {
            return Guard(context, [&] { *state = Prepare(Context(context), *offer).release(); });
          },
      .run =
          [](RunnelContext* context, const RunnelOffer* /*offer*/, const void* state) {
            return Guard(context, [&] { kKernelOf(state)->Run(Context(context)); });
          },
      .pack =
          [](RunnelContext* context, const RunnelOffer* /*offer*/, const void* state, const void* b,
             void* packed) {
            return Guard(context, [&] { kKernelOf(state)->Pack(Context(context), b, packed); });
          },
      .unpack = [](const RunnelOffer* /*offer*/, const void* state, const void* packed,
                   void* b) noexcept { kKernelOf(state)->Unpack(packed, b); },
      .destroy = [](void* state) { delete kKernelOf(state); }};
  host->register_provider(registrar, &provider);
}

}  // namespace runnel::plugin
