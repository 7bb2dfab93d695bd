#include "runnel/cc/nn/checks.h"

#include "runnel/cc/nn/summary.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::nn::internal {
namespace {

// What the elements must be, or nothing if they are that.
std::string_view Lacking(DType dtype, Elements elements) {
  switch (elements) {
    case Elements::kFloats:
      return IsFloating(dtype) ? "" : "floating-point numbers";
    case Elements::kIntegers:
      return IsInteger(dtype) ? "" : "integers";
    case Elements::kIndices:
      return dtype == DType::kInt32 || dtype == DType::kInt64 ? "" : "int32 or int64";
    case Elements::kNumbers:
      return IsFloating(dtype) || IsInteger(dtype) || dtype == DType::kBool ? "" : "real numbers";
    case Elements::kAny:
      break;
  }
  return "";
}

}  // namespace

Output Checked(const Scope& s, std::string_view callee, std::string_view role, const Output& x,
               const Expected& expected) {
  if (CallRecording* const calls = CallRecording::Current()) calls->Name(callee);
  if (x.empty()) return Mistake(s, callee, " got an empty Output as its ", role);
  if (!x.ok()) return x;
  const Shape shape = x.shape();
  const auto needs = [&](const auto&... what) {
    return Mistake(s, callee, " needs ", what..., " as its ", role, ", but got ", x.dtype(), shape);
  };
  if (shape.has_rank() && (shape.rank() < expected.min_rank || shape.rank() > expected.max_rank))
    return needs(expected.layout);
  if (const std::string_view type = Lacking(x.dtype(), expected.elements); !type.empty())
    return needs(type);
  if (expected.inputs > 0 && shape.dim(-1) >= 0 && shape.dim(-1) != expected.inputs)
    return needs("[..., ", expected.inputs, "]");
  return x;
}

Output Shaped(const Scope& s, std::string_view what, const Output& x, const Shape& known,
              const std::function<Output()>& sizes) {
  if (!x.ok() || (known.is_fully_defined() && known == x.shape())) return x;
  const std::string demand = absl::StrCat(what, " must have the shape");
  if (!known.IsCompatibleWith(x.shape()))
    return Mistake(s, demand, " ", known, ", not ", x.shape());
  const Output wanted = sizes();
  const Output given = ops::Shape(s, x);
  // Both lists in either order, after the length of the first, are equal only if the lists are.
  const auto start = [&](const Output& first, const Output& second) {
    return ops::ConcatV2(s, {ops::Shape(s, first), first, second}, 0);
  };
  const Operation check =
      ops::Assert(s, ops::All(s, start(wanted, given) == start(given, wanted), 0),
                  {demand, wanted, "not", given}, {.summarize = kMaxRank});
  return ops::Identity(s.WithControlDependencies({check}), x);
}

Output StepMask(const Scope& s, std::string_view callee, const Output& mask, const Output& x) {
  if (mask.empty()) return mask;
  const Output fitting = Shaped(
      s, absl::StrCat("the mask of ", callee),
      Checked(s, callee, "mask", mask, {"[batch, steps]", 2, 2, Elements::kNumbers}),
      {x.shape().dim(0), x.shape().dim(1)}, [&] { return ops::Shape(s, x)[Slice{.end = 2}]; });
  return fitting.dtype() == DType::kBool ? fitting : ops::Cast(s, fitting, DType::kBool);
}

}  // namespace runnel::nn::internal
