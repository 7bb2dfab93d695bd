// Defines an op: its signature, documentation, traits and shape function.
//
//   RUNNEL_OP("Scale")
//       .Doc("Multiplies `x` by `factor`.")
//       .Input("x: T")
//       .Output("y: T")
//       .Attr("T: {float, double}")
//       .Attr("factor: float = 2")
//       .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.shape(0)}); });

#pragma once

#include <functional>
#include <memory>
#include <source_location>
#include <string_view>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/shape_context.h"

namespace runnel {

struct OpDef;

namespace internal {
enum class OpRole : int;
struct OpAlgebra;
}  // namespace internal

// What the compiler and the wrapper generator may assume of an op.
enum class OpTrait : int {
  // Its only output is its first input under another shape. It needs no kernel.
  kView,
  // Given real inputs, its shape function computes its outputs' values. It needs no kernel.
  kInferred,
  // It stands for a value that each run must feed. It needs no kernel.
  kFed,
  // It matters for more than its outputs, so it is never folded or dropped, and keeps its order.
  kSideEffect,
  // Its wrapper is written by hand, not generated.
  kCustomWrapper,
  // Its outputs are not a function of its inputs, so it is never folded. It may be dropped.
  kStateful,
  // Its kernels need only take float, double, int32 and int64. Where an attribute that lists its
  // types has a narrower one, the compiler casts around the op. The op must have no effects.
  kWidened,
  // It calls the function in its attribute `f`, which the compiler inlines. It needs no kernel.
  kCall,
  // It is from TensorFlow 1, and becomes other ops when a graph is imported. It has no wrapper.
  kLegacy,
  // Only Runnel adds it, and a pass of its own replaces it. It needs no kernel.
  kCompilerOnly,
};

using ShapeFunction = std::function<Status(ShapeContext&)>;

// A mistake in a definition is reported by the wrapper generator, and when the op is used.
class OpBuilder {
 public:
  explicit OpBuilder(std::string_view name,
                     std::source_location location = std::source_location::current());
  OpBuilder(OpBuilder&& other) noexcept;
  ~OpBuilder();

  OpBuilder& Doc(std::string_view text);

  // "NAME: TYPE", where TYPE is a dtype, a `type` or `list(type)` attribute, or "N * TYPE" with N
  // an `int` attribute.
  OpBuilder& Input(std::string_view spec);
  OpBuilder& Output(std::string_view spec);

  // "NAME: KIND", then optionally ">= MINIMUM", then optionally "= DEFAULT". KIND is bool, int,
  // float, string, type, shape, tensor, func, list(...), numbertype, or a choice such as
  // {float, double} or {'SAME', 'VALID'}.
  OpBuilder& Attr(std::string_view spec);

  // Says that the op changes the resource behind an input. Other resource inputs are only read.
  OpBuilder& Writes(std::string_view input);

  OpBuilder& Trait(OpTrait trait);
  // Only for Runnel's own ops.
  OpBuilder& Trait(internal::OpRole role);
  OpBuilder& Trait(const internal::OpAlgebra& algebra);

  OpBuilder& ShapeFn(ShapeFunction function);

  // Applies a part of a definition that several ops share.
  OpBuilder& With(void (*part)(OpBuilder&));

  // The definition, or its first mistake.
  StatusOr<std::unique_ptr<OpDef>> Build();

 private:
  friend struct OpRegistration;

  void Keep(const Status& status);

  std::unique_ptr<OpDef> def_;
  Status status_;
};

struct OpRegistration {
  OpRegistration(OpBuilder& builder);
};

}  // namespace runnel

// The library that holds the definition must have alwayslink = True.
#define RUNNEL_OP(name)                                                                       \
  [[maybe_unused]] static const ::runnel::OpRegistration RUNNEL_INTERNAL_UNIQUE(runnel_op_) = \
      ::runnel::OpBuilder(name)
