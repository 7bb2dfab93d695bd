// What nearly every file of kernels needs.

#pragma once

#include <algorithm>
#include <vector>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/support/axis_split.h"
#include "runnel/kernels/support/indices.h"
#include "runnel/kernels/support/strided_copy.h"
#include "runnel/kernels/support/typed_kernel.h"

namespace runnel {

using Integers = std::vector<int64_t>;

inline Status DoNothing(KernelContext& /*ctx*/) { return OkStatus(); }

// The values of an input that the shape function asked for.
inline Integers ConstantIntegers(const PrepareContext& ctx, int input) {
  return IntegersOf(*ctx.constant(input));
}

// Allocates an output of that shape, or a vector, and moves the values into it.
template <typename T>
Status SetOutputValues(const KernelContext& ctx, int output, const Shape& shape,
                       std::vector<T> values) {
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(output, shape));
  std::ranges::move(values, ctx.output<T>(output).begin());
  return OkStatus();
}

template <typename T>
Status SetOutputValues(const KernelContext& ctx, int output, std::vector<T> values) {
  const Shape shape = {std::ssize(values)};
  return SetOutputValues(ctx, output, shape, std::move(values));
}

}  // namespace runnel
