#include "runnel/plugins/onednn/pipeline.h"

#include <sys/mman.h>

#include <algorithm>
#include <string_view>

#include <oneapi/dnnl/dnnl_threadpool.hpp>

namespace runnel::onednn {
namespace {

constexpr size_t kAlignment = 64;

thread_local bool inside_task = false;

class InsideTask {
 public:
  InsideTask() : was_inside_(std::exchange(inside_task, true)) {}
  ~InsideTask() { inside_task = was_inside_; }

 private:
  const bool was_inside_;
};

// Runs oneDNN's parallel loops on the host's threads, for one run of a kernel.
class HostThreads final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit HostThreads(const plugin::Context& context)
      : context_(context), limit_(context.thread_limit()) {}

  int get_num_threads() const override { return limit_; }
  bool get_in_parallel() const override { return inside_task; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    context_.RunTasks(count, [&](int index) {
      const InsideTask inside;
      task(index, count);
    });
  }

 private:
  const plugin::Context& context_;
  const int limit_;
};

// oneDNN fixes how a primitive splits its work when it creates it, from a thread-local setting.
void UseThreadLimit(const plugin::Context& context) {
  dnnl_threadpool_interop_set_max_concurrency(context.thread_limit());
}

// oneDNN does not check every allocation, and crashes if it cannot map a buffer for the code that
// it generates. The host's kernels need none.
void RequireAddressSpace() {
  constexpr size_t kBytes = size_t{32} << 20;
  void* const space =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (space == MAP_FAILED) throw plugin::Decline("memory is short");
  munmap(space, kBytes);
}

bool IsEmpty(const plugin::Tensor& tensor) { return std::ranges::count(tensor.shape(), 0) > 0; }

// oneDNN has its own exception for running out of memory, which the host would not know.
template <typename Body>
void ReportingMemory(const Body& body) try {
  body();
} catch (const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
  throw;
}

void* AddressOf(const plugin::Context& context, const Buffer& buffer) {
  if (buffer.home == Buffer::Home::kScratch) return context.scratch() + buffer.position;
  const int index = static_cast<int>(buffer.position);
  return (buffer.home == Buffer::Home::kInput ? context.input(index) : context.output(index)).data;
}

}  // namespace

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

Pipeline::Pipeline(const plugin::Context& context) : preparing_(context) {
  if (context.IntAttr("T") != RUNNEL_FLOAT) throw plugin::Decline("only float is supported");
  bool has_empty_tensor = IsEmpty(context.output(0));
  for (int i = 0; i < context.num_inputs(); ++i) has_empty_tensor |= IsEmpty(context.input(i));
  if (has_empty_tensor) throw plugin::Decline("a tensor is empty");
  RequireAddressSpace();
  UseThreadLimit(context);
}

void Pipeline::CheckOptimized(const dnnl::primitive_desc_base& description) {
  if (!description || std::string_view(description.impl_info_str()).starts_with("ref")) {
    throw plugin::Decline("oneDNN has no optimized code for this case");
  }
}

Layout Pipeline::AsFactor(const Layout& layout) const {
  constexpr auto kBfloat16 = dnnl::memory::data_type::bf16;
  if (preparing_.IntAttrOr("_bfloat16", 0) == 0) return layout;
  if (layout.get_format_kind() == dnnl::memory::format_kind::any)
    return {layout.get_dims(), kBfloat16, Tag::any};
  return {layout.get_dims(), kBfloat16, layout.get_strides()};
}

Buffer Pipeline::Temporary(const Layout& layout) {
  const size_t offset = scratch_bytes_;
  scratch_bytes_ += (layout.get_size() + kAlignment - 1) / kAlignment * kAlignment;
  preparing_.RequestScratch(scratch_bytes_);
  return {Buffer::Home::kScratch, offset, layout};
}

void Pipeline::Add(const dnnl::primitive_desc_base& description, Arguments arguments) {
  if (const Layout scratchpad = description.scratchpad_desc(); scratchpad.get_size() > 0) {
    arguments.emplace_back(DNNL_ARG_SCRATCHPAD, Temporary(scratchpad));
  }
  ReportingMemory(
      [&] { stages_.push_back({dnnl::primitive(description.get()), std::move(arguments)}); });
}

void Pipeline::Reorder(const Buffer& from, const Buffer& to) {
  Add(dnnl::reorder::primitive_desc(Engine(), from.layout, Engine(), to.layout, Attributes()),
      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

Buffer Pipeline::InLayout(const Buffer& source, const Layout& layout) {
  if (source.layout == layout) return source;
  Buffer copy = Temporary(layout);
  Reorder(source, copy);
  return copy;
}

void Pipeline::Run(const plugin::Context& context) const {
  ReportingMemory([&] { RunStages(context); });
}

void Pipeline::RunStages(const plugin::Context& context) const {
  UseThreadLimit(context);
  HostThreads threads(context);
  const dnnl::stream stream = dnnl::threadpool_interop::make_stream(Engine(), &threads);
  for (const Stage& stage : stages_) {
    std::unordered_map<int, dnnl::memory> memories;
    for (const auto& [role, buffer] : stage.arguments) {
      memories.emplace(role, dnnl::memory(buffer.layout, Engine(), AddressOf(context, buffer)));
    }
    stage.primitive.execute(stream, memories);
  }
}

}  // namespace runnel::onednn
