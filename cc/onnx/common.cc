#include "runnel/cc/onnx/common.h"

#include <numeric>

#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {

void Unsupported(std::string_view what) {
  throw StatusError(Unimplemented(what, " is not supported"));
}

int RankOf(const Output& x) {
  if (!x.ok()) throw StatusError(x.status());
  if (!x.shape().has_rank()) Unsupported("an input whose rank is not known before the run");
  return x.shape().rank();
}

int AxisOf(int64_t axis, int rank) { return *ResolveAxis(axis, rank); }

int AxisOf(int64_t axis, const Output& x) {
  return AxisOf(axis, axis >= 0 && !x.shape().has_rank() ? kMaxRank : RankOf(x));
}

Integers Iota(int64_t begin, int64_t end) {
  Integers numbers(std::max<int64_t>(end - begin, 0));
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

Output ShapeOf(const Scope& s, const Output& x) {
  return ops::Shape(s, x, {.out_type = DType::kInt64});
}

Output SizeAt(const Scope& s, const Output& x, int64_t axis) {
  const Shape shape = x.shape();
  const int64_t size = shape.has_rank() ? shape.dim(AxisOf(axis, shape.rank())) : kUnknownDim;
  return size == kUnknownDim ? ShapeOf(s, x)[axis] : s.AsOutput(size);
}

Output Join(const Scope& s, const InputList& parts) {
  Outputs vectors;
  for (const Input& part : std::span<const Input>(parts)) {
    const Output numbers =
        CastTo(s, s.AsOutput(part, part.literal() != nullptr ? DType::kInt64 : DType::kInvalid),
               DType::kInt64);
    vectors.push_back(numbers.shape().rank() == 1 ? numbers : ops::Reshape(s, numbers, {-1}));
  }
  if (vectors.empty()) return s.AsOutput(Integers());
  return vectors.size() == 1 ? vectors[0] : ops::ConcatV2(s, vectors, 0);
}

Output AsScalar(const Scope& s, const Output& x) {
  return x.shape().rank() == 0 ? x : ops::Reshape(s, x, Integers());
}

Output CastTo(const Scope& s, const Output& x, DType dtype) {
  return x.dtype() == dtype ? x : ops::Cast(s, x, dtype);
}

Output AtLeastFloat(const Scope& s, const Output& x) {
  return IsFloating(x.dtype()) && SizeOf(x.dtype()) < 4 ? ops::Cast(s, x, DType::kFloat) : x;
}

Output Permute(const Scope& s, const Output& x, const Integers& order) {
  const bool is_same = order == Iota(0, x.shape().rank()) && x.shape().has_rank();
  return is_same ? x : ops::Transpose(s, x, order);
}

Output MoveAxis(const Scope& s, const Output& x, int rank, int from, int to) {
  Integers order = Iota(0, rank);
  order.erase(order.begin() + AxisOf(from, rank));
  order.insert(order.begin() + AxisOf(to, rank), AxisOf(from, rank));
  return Permute(s, x, order);
}

Output ScalarLike(const Scope& s, double value, const Output& like) {
  return s.AsOutput(Tensor::Scalar(value).ConvertTo(like.dtype()));
}

Output StoredConstant(const Scope& s, const StoredTensor& stored) {
  // Up to this size a copy costs little, and lets shape functions and folding see the values.
  constexpr int64_t kMostCopiedBytes = int64_t{32} << 10;
  const ElementTraits traits = *TraitsOfElement(stored.type);
  const bool is_number =
      !traits.is_emulated && (IsFloating(traits.dtype) || IsInteger(traits.dtype));
  if (is_number && stored.data.num_elements() <= kMostCopiedBytes)
    return s.AsOutput(CopyTensor(*Decode(stored)));
  if (!is_number || DecodesInPlace(stored) || stored.shape.rank() == kMaxRank)
    return s.AsOutput(Decode(stored));
  // The bytes are not aligned. The weight cache copies them on the way to packing them, and then
  // keeps only what the plan reads.
  return ops::Bitcast(s, Reshaped(stored.data, ConcatShapes(stored.shape, {traits.bits / 8})),
                      traits.dtype);
}

}  // namespace runnel::onnx
