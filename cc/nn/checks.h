// Checks the arguments of layers and losses before an op does, so that errors name the user's call.

#pragma once

#include <functional>
#include <string_view>

#include "runnel/cc/nn/common.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::nn::internal {

// kNumbers includes bool, and kIndices is int32 and int64.
enum class Elements { kFloats, kIntegers, kIndices, kNumbers, kAny };

struct Expected {
  // As the error shows it, such as "[batch, steps, features]". Empty if any shape will do.
  std::string_view layout = {};
  int min_rank = 0;
  int max_rank = kMaxRank;
  Elements elements = Elements::kFloats;
  // The last dimension, if the option `inputs` declares it.
  int64_t inputs = 0;
};

inline Expected Sequences(int64_t inputs = 0) {
  return {.layout = "[batch, steps, features]", .min_rank = 3, .max_rank = 3, .inputs = inputs};
}

// `x`, or an error about "the `role` of `callee`". An unknown rank passes.
Output Checked(const Scope& s, std::string_view callee, std::string_view role, const Output& x,
               const Expected& expected);

// `x`, or an error now or when it is computed, unless it has a certain shape. `sizes` computes that
// shape, and `known` is what is known of it now.
Output Shaped(const Scope& s, std::string_view what, const Output& x, const Shape& known,
              const std::function<Output()>& sizes);

// A Mode's mask as bool [batch, steps], for `x` of [batch, steps, features]. Empty stays empty.
Output StepMask(const Scope& s, std::string_view callee, const Output& mask, const Output& x);

}  // namespace runnel::nn::internal
