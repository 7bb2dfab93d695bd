// For kernels that take narrow types themselves, and convert them as they read.

#pragma once

#include <array>
#include <span>

#include "runnel/core/framework/convert.h"
#include "runnel/core/graph/widen.h"
#include "runnel/kernels/support/typed_kernel.h"

namespace runnel {

// Reads a tensor of T, or of a type that is computed as T. For one thread.
template <typename T>
class WideReader {
 public:
  static constexpr int64_t kMostElements = 1024;

  explicit WideReader(const Tensor& tensor)
      : data_(static_cast<const char*>(tensor.data())),
        widen_(tensor.dtype() == kDTypeOf<T> ? nullptr
                                             : FindConverter(tensor.dtype(), kDTypeOf<T>)),
        element_bytes_(widen_ == nullptr ? int64_t{sizeof(T)} : SizeOf(tensor.dtype())) {}

  // Up to kMostElements, which are valid until the next call.
  std::span<const T> Read(int64_t first, int64_t count) {
    const void* const elements = data_ + first * element_bytes_;
    if (widen_ == nullptr) return {static_cast<const T*>(elements), static_cast<size_t>(count)};
    widen_(elements, buffer_.data(), count);
    return std::span(buffer_).first(count);
  }

  // Calls `visit(index, value)` on each of `count` elements, with indices from 0.
  template <typename Visitor>
  void ForEach(int64_t first, int64_t count, const Visitor& visit) {
    for (int64_t i = 0; i < count;) {
      for (const T value : Read(first + i, std::min(kMostElements, count - i))) visit(i++, value);
    }
  }

 private:
  const char* data_;
  Converter widen_;
  int64_t element_bytes_;
  std::array<T, kMostElements> buffer_;
};

}  // namespace runnel

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a template and a type.

// RUNNEL_KERNEL, for a kernel that takes every type that the attribute T may name.
#define RUNNEL_WIDENING_KERNEL(op, ...)                                                \
  [[maybe_unused]] static const ::runnel::WideningRegistration RUNNEL_INTERNAL_UNIQUE( \
      runnel_widening_)(op, ::runnel::Widening::kInKernel);                            \
  RUNNEL_KERNEL(op, __VA_ARGS__)

// RUNNEL_TYPED_KERNEL, where `Function<T>` also takes the narrow types that are computed as T.
#define RUNNEL_TYPED_WIDENING_KERNEL(op, Function, Types)                            \
  RUNNEL_WIDENING_KERNEL(op, [](::runnel::PrepareContext& ctx) {                     \
    return ::runnel::PrepareForType<Types>(ctx, ::runnel::Wider(ctx.input_dtype(0)), \
                                           []<typename T> { return &Function<T>; }); \
  })

// NOLINTEND(bugprone-macro-parentheses)
