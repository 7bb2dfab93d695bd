// Applies a function to every string of the first input.

#pragma once

#include <string>

#include "runnel/core/framework/kernel.h"

namespace runnel {

// `function` gives the element of the first output, or a StatusOr of it.
template <typename Result, typename Function>
Status EachString(const KernelContext& ctx, const Function& function) {
  const std::span<const std::string> input = ctx.input<std::string>(0);
  const std::span<Result> output = ctx.output<Result>(0);
  for (size_t i = 0; i < input.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(output[i], StatusOr<Result>(function(input[i])));
  }
  return OkStatus();
}

}  // namespace runnel
