// A kernel as a fixed sequence of oneDNN primitives, over a node's tensors and its scratch.

#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>

#include "runnel/plugins/api/plugin_cc.h"

namespace runnel::onednn {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Dims = dnnl::memory::dims;

const dnnl::engine& Engine();

// What every primitive is created with.
const dnnl::primitive_attr& Attributes();

inline Layout FloatLayout(const Dims& dims, Tag tag) {
  return {dims, dnnl::memory::data_type::f32, tag};
}

// A place that a primitive reads or writes.
struct Buffer {
  enum class Home { kInput, kOutput, kScratch };
  Home home;
  // The input's or output's index, or an offset into the scratch.
  size_t position;
  Layout layout;
};

inline Buffer InputBuffer(int index, const Layout& layout) {
  return {Buffer::Home::kInput, static_cast<size_t>(index), layout};
}
inline Buffer OutputBuffer(const Layout& layout) { return {Buffer::Home::kOutput, 0, layout}; }

// A subclass's constructor adds the stages. Nothing changes afterwards, so threads can share it.
class Pipeline {
 public:
  void Run(const plugin::Context& context) const;

 protected:
  // Pairs of DNNL_ARG_* and where that argument is.
  using Arguments = std::vector<std::pair<int, Buffer>>;

  // Declines a node that is not of float, or that has an empty tensor.
  explicit Pipeline(const plugin::Context& context);

  // Declines if oneDNN has nothing for the description, or only its slow reference code.
  template <typename Description>
  static Description Optimized(Description description) {
    CheckOptimized(description);
    return description;
  }

  // How an operand of a matmul is multiplied: as bfloat16 if the host allows it, or as it is.
  Layout AsFactor(const Layout& layout) const;

  Buffer Temporary(const Layout& layout);
  void Add(const dnnl::primitive_desc_base& description, Arguments arguments);

  // `source` itself if it has that layout, or else a reordered copy.
  Buffer InLayout(const Buffer& source, const Layout& layout);
  void Reorder(const Buffer& from, const Buffer& to);

 private:
  struct Stage {
    dnnl::primitive primitive;
    Arguments arguments;
  };

  static void CheckOptimized(const dnnl::primitive_desc_base& description);
  void RunStages(const plugin::Context& context) const;

  // Valid only during construction.
  plugin::Context preparing_;
  std::vector<Stage> stages_;
  size_t scratch_bytes_ = 0;
};

}  // namespace runnel::onednn
