// Evenly spaced numbers.

#include <cmath>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// The count is worked out in the type of the bounds, whose rounding decides it.
template <typename T>
StatusOr<int64_t> RangeSize(ShapeContext& c, DType dtype) {
  const auto value = [&](int input) { return *c.constant(input)->ConvertTo(dtype)->scalar<T>(); };
  const T start = value(0);
  const T limit = value(1);
  const T delta = value(2);
  if (delta == 0 || (delta > 0 ? start > limit : start < limit)) {
    return InvalidArgument("steps of ", delta, " do not lead from ", start, " to ", limit);
  }
  long double size = 0;
  if constexpr (std::is_integral_v<T>) {
    size = std::ceil((static_cast<long double>(limit) - start) / delta);
  } else {
    size = std::ceil(std::abs((limit - start) / delta));
  }
  if (size <= kMaxElements) return static_cast<int64_t>(size);
  return InvalidArgument("the range is not finite, or is past the limit of 2^48 elements");
}

Status RangeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 0, 3));
  bool known = true;
  for (const int i : {0, 1, 2}) known &= c.constant(i) != nullptr;
  if (!known) return c.SetOutputs({{kUnknownDim}});
  const DType dtype = c.dtype(0);
  RUNNEL_ASSIGN_OR_RETURN(const int64_t size,
                          IsInteger(dtype)          ? RangeSize<int64_t>(c, DType::kInt64)
                          : dtype == DType::kDouble ? RangeSize<double>(c, dtype)
                                                    : RangeSize<float>(c, DType::kFloat));
  return c.SetOutputs({{size}});
}

RUNNEL_OP("Range")
    .Doc("The numbers from `start`, in steps of `delta`, up to but not including `limit`.")
    .Input("start: Tidx")
    .Input("limit: Tidx")
    .Input("delta: Tidx")
    .Output("output: Tidx")
    .Attr("Tidx: numbertype = DT_INT32")
    .Trait(OpTrait::kWidened)
    .ShapeFn(RangeShape);

RUNNEL_OP("LinSpace")
    .Doc("`num` evenly spaced numbers from `start` to `stop`, both included.")
    .Input("start: T")
    .Input("stop: T")
    .Input("num: Tidx")
    .Output("output: T")
    .With(FloatingT)
    .Attr("Tidx: {int32, int64} = DT_INT32")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t count, SizeFromInput(c, 2));
      if (count == 0) return InvalidArgument("num must be positive");
      c.SetOutput(0, {count});
      return RequireScalars(c, 0, 2);
    });

}  // namespace
}  // namespace runnel
