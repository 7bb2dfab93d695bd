#include "runnel/plugins/onednn/pipeline.h"

#include <algorithm>
#include <string_view>

#include <oneapi/dnnl/dnnl_threadpool.hpp>

namespace runnel::onednn {
namespace {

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

bool IsEmpty(const plugin::Tensor& tensor) { return std::ranges::count(tensor.shape(), 0) > 0; }

}  // namespace

void RequireFloatElements(const plugin::Context& context) {
  if (context.IntAttr("T") != RUNNEL_FLOAT) throw plugin::Decline("only float is supported");
  bool has_empty_tensor = IsEmpty(context.output(0));
  for (int i = 0; i < context.num_inputs(); ++i) has_empty_tensor |= IsEmpty(context.input(i));
  if (has_empty_tensor) throw plugin::Decline("a tensor is empty");
}

void RequireOptimized(const dnnl::primitive_desc_base& description) {
  if (!description || std::string_view(description.impl_info_str()).starts_with("ref"))
    throw plugin::Decline("oneDNN has no optimized code for this case");
}

Pipeline::Pipeline(const plugin::Context& context) : preparing_(context) {
  BeginPrimitives(context.thread_limit());
}

Buffer Pipeline::Temporary(const Layout& layout) {
  const int64_t offset = scratch_.Add(layout.get_size());
  preparing_.RequestScratch(scratch_.bytes());
  return {Buffer::kScratch, layout, offset};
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

void Pipeline::Run(const plugin::Context& context, const void* a, const void* b,
                   void* result) const {
  const std::array<const void*, 4> homes = {a, b, result, context.scratch()};
  dnnl_threadpool_interop_set_max_concurrency(context.thread_limit());
  HostThreads threads(context);
  ReportingMemory([&] {
    const dnnl::stream stream = dnnl::threadpool_interop::make_stream(Engine(), &threads);
    for (const Stage& stage : stages_) {
      std::unordered_map<int, dnnl::memory> memories;
      for (const auto& [role, buffer] : stage.arguments) {
        char* const home = static_cast<char*>(const_cast<void*>(homes[buffer.home]));
        memories.emplace(role, dnnl::memory(buffer.layout, Engine(), home + buffer.offset));
      }
      stage.primitive.execute(stream, memories);
    }
  });
}

}  // namespace runnel::onednn
