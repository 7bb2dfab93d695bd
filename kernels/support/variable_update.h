#pragma once

#include <span>

#include "runnel/core/framework/kernel.h"

namespace runnel {

// Calls `update` with the values of the variables behind the first `count` inputs, which must hold
// `dtype`, to change in place. The shape function saw only what the handles declare, and another
// graph on the same server may have stored something else, so the real values must be checked.
Status UpdateVariables(KernelContext& ctx, int count, DType dtype,
                       FunctionRef<Status(std::span<Tensor* const> values)> update);

// The same, for values that must have the dtype and the shape of `like`. `update` is called in
// parallel, on ranges of elements that each cost `cost`.
Status UpdateElementwise(
    KernelContext& ctx, int count, const Tensor& like, int64_t cost,
    FunctionRef<void(std::span<Tensor* const> values, int64_t begin, int64_t end)> update);

// The same, for the rows of the values at `indices`, in order. `updates` has a row for each index,
// or if `may_be_scalar` no dimensions. `update` gets where a row is in a value and in `updates`.
Status UpdateRows(
    KernelContext& ctx, int count, const Tensor& indices, const Tensor& updates, bool may_be_scalar,
    FunctionRef<void(std::span<Tensor* const> values, int64_t to, int64_t from, int64_t size)>
        update);

}  // namespace runnel
