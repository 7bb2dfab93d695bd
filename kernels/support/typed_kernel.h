// Registers a kernel that is a template over its element type.

#pragma once

#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/kernel.h"

namespace runnel {

// The UNIMPLEMENTED with which a kernel declines a type.
Status NoKernelFor(DType dtype);

inline StatusOr<Kernel> PrepareWith(Status (*run)(KernelContext&), PrepareContext& /*ctx*/) {
  return run;
}

inline StatusOr<Kernel> PrepareWith(StatusOr<Kernel> (*prepare)(PrepareContext&),
                                    PrepareContext& ctx) {
  return prepare(ctx);
}

template <typename Types, typename Instantiate>
StatusOr<Kernel> PrepareForType(PrepareContext& ctx, DType dtype, const Instantiate& instantiate) {
  StatusOr<Kernel> kernel = Kernel();
  const bool known = VisitDType(Types(), dtype, [&]<typename T> {
    kernel = PrepareWith(instantiate.template operator()<T>(), ctx);
  });
  return known ? kernel : NoKernelFor(dtype);
}

}  // namespace runnel

// `Function<T>` is a kernel or prepares one, for each T in `Types` that the attribute T may name.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a template and a type.
#define RUNNEL_TYPED_KERNEL(op, Function, Types)                                       \
  RUNNEL_KERNEL(op, [](::runnel::PrepareContext& ctx) {                                \
    return ::runnel::PrepareForType<Types>(ctx, ctx.attrs().Get<::runnel::DType>("T"), \
                                           []<typename T> { return &Function<T>; });   \
  })
// NOLINTEND(bugprone-macro-parentheses)
