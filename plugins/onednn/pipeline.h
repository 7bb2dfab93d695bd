// A fixed sequence of oneDNN primitives on whole tensors, which oneDNN splits among the threads.

#pragma once

#include <array>
#include <utility>
#include <vector>

#include "runnel/plugins/onednn/library.h"

namespace runnel::onednn {

inline Layout FloatLayout(const Dims& dims, Tag tag) { return {dims, DataType::f32, tag}; }

// Declines a node that is not of float, or that has an empty tensor.
void RequireFloatElements(const plugin::Context& context);

// Declines if oneDNN has nothing for the description, or only its slow reference code.
void RequireOptimized(const dnnl::primitive_desc_base& description);

// A place that a primitive reads or writes.
struct Buffer {
  enum Home { kA, kB, kResult, kScratch };
  Home home;
  Layout layout;
  int64_t offset = 0;
};

// Nothing changes once the stages are added, so threads can share it.
class Pipeline {
 public:
  // Pairs of DNNL_ARG_* and where that argument is.
  using Arguments = std::vector<std::pair<int, Buffer>>;

  // It must exist before its primitives are described. It requests the kernel's scratch.
  explicit Pipeline(const plugin::Context& context);

  Buffer Temporary(const Layout& layout);
  void Add(const dnnl::primitive_desc_base& description, Arguments arguments);
  // `source` itself if it has that layout, or else a reordered copy.
  Buffer InLayout(const Buffer& source, const Layout& layout);
  void Reorder(const Buffer& from, const Buffer& to);

  void Run(const plugin::Context& context, const void* a, const void* b, void* result) const;

 private:
  struct Stage {
    dnnl::primitive primitive;
    Arguments arguments;
  };

  // Valid only while the kernel is prepared.
  plugin::Context preparing_;
  std::vector<Stage> stages_;
  ScratchPlan scratch_;
};

}  // namespace runnel::onednn
