// The fast kernels take floats, which hold every integer up to 2^24. So the depth is cut into parts
// whose sums cannot exceed that, and the parts are added as doubles. An 8-bit value less its zero
// point is also exact in bfloat16, so a lower precision changes nothing.
//
// Weights are cut before they are widened. The weight cache computes each part by itself, and keeps
// only its packed form.

#include "runnel/cc/onnx/ops/exact_products.h"

#include <algorithm>

#include "runnel/cc/onnx/ops/convolution.h"
#include "runnel/cc/onnx/ops/matmul.h"
#include "runnel/core/base/arithmetic.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

// Even parts of an axis, each of whose positions adds `products` of a and b to a sum. Empty if
// floats will not do. The last part has no end, so that an operand which is too long is noticed.
std::vector<Slice> ExactParts(int64_t size, int64_t products, const Quantization& a,
                              const Quantization& b) {
  constexpr double kLargestSum = 1 << 24;
  constexpr double kLargestFactor = 256;
  constexpr int64_t kMostParts = 128;
  if (size < 1 || products < 1 || std::max(a.reach, b.reach) > kLargestFactor) return {};
  const auto longest = static_cast<int64_t>(kLargestSum / (a.reach * b.reach)) / products;
  if (longest == 0 || size > kMostParts * longest) return {};
  const int64_t length = CeilDiv(size, CeilDiv(size, longest));
  std::vector<Slice> parts;
  for (int64_t begin = 0; begin < size; begin += length) parts.push_back({begin, begin + length});
  parts.back().end = std::nullopt;
  return parts;
}

Output AsDoubles(const Scope& s, const Output& x) { return CastTo(s, x, DType::kDouble); }

Output AddExactly(const Scope& s, const Output& sums, const Output& more) {
  return sums.empty() ? more : AsDoubles(s, sums) + AsDoubles(s, more);
}

// Whether the compiler might choose Winograd's method, which rounds.
bool SuitsWinograd(const Sliding& sliding, const Shape& kernel, int64_t groups) {
  const Integers ones = {1, 1};
  return groups == 1 && kernel == Shape({3, 3}) && sliding.strides == ones &&
         sliding.dilations == ones;
}

}  // namespace

Output ExactMatMul(const Scope& s, const Quantized& a, const Quantized& b) {
  const Output left = Centre(s, a);
  const Shape shape = b.values.shape();
  const std::vector<Slice> parts =
      ExactParts(shape.rank() >= 2 ? shape.dim(-2) : kUnknownDim, 1, a.by, b.by);
  if (parts.empty()) return MatMul(s, AsDoubles(s, left), AsDoubles(s, Centre(s, b)));
  if (parts.size() == 1) return MatMul(s, left, Centre(s, b));
  Output sums;
  for (const Slice& part : parts) {
    const Output right = Centre(s, {b.values[{kEllipsis, part, Slice{}}], b.by});
    sums = AddExactly(s, sums, MatMul(s, left[{kEllipsis, part}], right));
  }
  return sums;
}

Output ExactConvolution(const Scope& s, const OnnxNode& node, const Quantized& x,
                        const Quantized& w) {
  const int64_t groups = GroupsOf(node, w.values);
  const Shape shape = w.values.shape(), kernel = SubShape(shape, 2, shape.rank());
  const Shape expected =
      WithDim(Shape::OfRank(shape.rank()), 1, MultiplySizes(groups, shape.dim(1)));
  Output images = ChannelsLast(s, ops::EnsureShape(s, Centre(s, x), expected));
  Sliding sliding(node, kernel.rank());
  const bool by_rows = SuitsWinograd(sliding, kernel, groups);
  const std::vector<Slice> parts =
      ExactParts(shape.dim(1), by_rows ? 3 : kernel.num_elements(), x.by, w.by);
  const auto filter = [&](const Output& values) { return AsFilter(s, Centre(s, {values, w.by})); };
  if (parts.empty() || (groups > 1 && parts.size() > 1))
    return ConvolveChannelsLast(s, sliding, AsDoubles(s, images), AsDoubles(s, filter(w.values)));
  if (parts.size() == 1 && !by_rows)
    return ConvolveChannelsLast(s, sliding, images, filter(w.values));

  // The rows of the filter, with those of the images that they meet.
  std::vector<std::pair<Slice, Slice>> rows = {{}};
  if (by_rows) {
    images = sliding.Pad(s, images, s.AsOutput(Integers{3, 3}));
    sliding = sliding.Unpadded();
    rows = {{{0, 1}, {0, -2}}, {{1, 2}, {1, -1}}, {{2, 3}, {.begin = 2}}};
  }
  Output sums;
  for (const auto& [of_filter, of_images] : rows) {
    for (const Slice& channels : parts) {
      const Output part =
          ConvolveChannelsLast(s, sliding, images[{Slice{}, of_images, kEllipsis, channels}],
                               filter(w.values[{Slice{}, channels, of_filter}]));
      sums = AddExactly(s, sums, part);
    }
  }
  return sums;
}

Output SumsAsFloats(const Scope& s, const Output& sums, const Output& bias) {
  if (bias.empty()) return CastTo(s, sums, DType::kFloat);
  Require(bias.dtype() == DType::kInt32, "the bias must be int32, not ", bias.dtype());
  return ops::Cast(s, AddExactly(s, sums, bias), DType::kFloat);
}

}  // namespace runnel::onnx
