// Weights of a few bits, with a scale for each block of them. The activations are real numbers.

#include "runnel/cc/onnx/ops/matmul.h"
#include "runnel/cc/onnx/ops/quantization.h"
#include "runnel/core/base/arithmetic.h"

namespace runnel::onnx {
namespace {

constexpr int kByteBits = 8;

int BitsOf(const OnnxNode& node) {
  const int64_t bits = node.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) Unsupported(absl::StrCat("a width of ", bits, " bits"));
  return static_cast<int>(bits);
}

int64_t SizeIn(const OnnxNode& node, std::string_view name, std::optional<int64_t> fallback = {}) {
  const int64_t size = node.Int(name, fallback);
  Require(size > 0 && size <= INT32_MAX, "'", name, "' cannot be ", size);
  return size;
}

// The fields of the bytes along the last axis, lowest first, as floats.
Output UnpackFields(const Scope& s, const Output& bytes, int bits) {
  Require(bytes.dtype() == DType::kUInt8, "packed values must be uint8, not ", bytes.dtype());
  if (bits == kByteBits) return ops::Cast(s, bytes, DType::kFloat);
  std::vector<float> fields;
  for (int byte = 0; byte <= UINT8_MAX; ++byte) {
    for (int shift = 0; shift < kByteBits; shift += bits)
      fields.push_back(static_cast<float>((byte >> shift) % (1 << bits)));
  }
  const int64_t per_byte = kByteBits / bits;
  const Output table = ops::Reshape(s, fields, Integers{-1, per_byte});
  return ops::Reshape(
      s, ops::GatherV2(s, table, ops::Cast(s, bytes, DType::kInt32), 0),
      Join(s, {ShapeOf(s, bytes)[Slice{.end = -1}], SizeAt(s, bytes, -1) * per_byte}));
}

// Packed zero points, each row of which is padded to whole bytes, in the shape of the scales.
Output UnpackZeroPoints(const Scope& s, const Output& bytes, int bits, const Output& scales) {
  const Output shape = ShapeOf(s, scales);
  return ops::Slice(s, UnpackFields(s, bytes, bits), ops::ZerosLike(s, shape), shape);
}

Output MiddleOf(const Scope& s, int bits) { return s.AsOutput(1 << (bits - 1), DType::kFloat); }

// MatMulNBits' matrix, as floats of the shape [N, K].
Output DequantizedMatrix(const Scope& s, const OnnxNode& node) {
  const int bits = BitsOf(node);
  const int64_t k = SizeIn(node, "K"), n = SizeIn(node, "N"), block = SizeIn(node, "block_size");
  Require(block * bits % kByteBits == 0, "a block of ", block, " does not fill whole bytes");
  const int64_t blocks = CeilDiv(k, block);
  const auto as_rows = [&](const Output& x, int64_t length) {
    return ops::Reshape(s, x, Integers{n, length});
  };
  const auto unpadded = [&](const Output& x) {
    return k == blocks * block ? x : x[{kEllipsis, Slice{.end = k}}];
  };
  const Output values =
      UnpackFields(s, as_rows(node.input(1), blocks * block * bits / kByteBits), bits);
  const Output scales = as_rows(node.input(2), blocks);
  Output zeros = MiddleOf(s, bits);
  if (node.has_input(3) && IsFloating(node.input(3).dtype())) {
    zeros = as_rows(node.input(3), blocks);
  } else if (node.has_input(3)) {
    zeros = UnpackZeroPoints(s, as_rows(node.input(3), CeilDiv(blocks * bits, kByteBits)), bits,
                             scales);
  }
  const bool has_groups = node.has_input(4);
  const auto spread = [&](const Output& parameter) {
    if (parameter.shape().rank() == 0) return parameter;
    return has_groups ? ops::GatherV2(s, parameter, unpadded(node.input(4)), 1)
                      : ops::ExpandDims(s, parameter, 2);
  };
  if (has_groups) return (unpadded(values) - spread(zeros)) * spread(scales);
  const Output in_blocks = ops::Reshape(s, values, Integers{n, blocks, block});
  return unpadded(as_rows((in_blocks - spread(zeros)) * spread(scales), blocks * block));
}

// `accuracy_level` is the least that the model asks for, and float is the most.
Outputs MatMulNBits(const Scope& s, const OnnxNode& node) {
  const Output y = MatMul(s, node.input(0), Permute(s, DequantizedMatrix(s, node), {1, 0}));
  return {node.has_input(5) ? y + node.input(5) : y};
}
RUNNEL_ONNX_OP("com.microsoft.MatMulNBits", MatMulNBits,
               {.attributes = "K N accuracy_level bits block_size",
                .in_float = true,
                .untrained_inputs = {2, 3},
                .note = "2, 4 or 8 bits. A session holds the matrix as floats."});

// Only what is gathered is dequantized.
Outputs GatherBlockQuantized(const Scope& s, const OnnxNode& node) {
  const Output& data = node.input(0);
  const int rank = RankOf(data);
  const int gathered = AxisOf(node.Int("gather_axis", 0), rank);
  const int blocked = AxisOf(node.Int("quantize_axis", 1), rank);
  const int64_t block = SizeIn(node, "block_size", 128);
  const bool is_packed = node.element_type(0) == ElementType::kUInt8;
  Require(!is_packed || (blocked == rank - 1 && blocked != gathered),
          "uint8 data must have its blocks along the last axis, and be gathered along another");
  Require(IsInteger(data.dtype()), "the data cannot be ", data.dtype());
  Require(IsInteger(node.input(1).dtype()), "the indices cannot be ", node.input(1).dtype());
  const Output given = CastTo(s, node.input(1), DType::kInt64);
  const Output indices = ops::SelectV2(s, given < 0, given + SizeAt(s, data, gathered), given);
  const auto gather_parameter = [&](int input) {
    return ops::GatherV2(s, node.input(input),
                         gathered == blocked ? ops::FloorDiv(s, indices, block) : indices,
                         gathered);
  };

  Quantized x = {ops::GatherV2(s, data, indices, gathered),
                 {node.element_type(0), gather_parameter(2)}};
  if (node.has_input(3)) x.by.zero_point = gather_parameter(3);
  if (is_packed) {
    const int bits = BitsOf(node);
    x.values = UnpackFields(s, x.values, bits);
    x.by.zero_point = node.has_input(3) ? UnpackZeroPoints(s, x.by.zero_point, bits, x.by.scale)
                                        : MiddleOf(s, bits);
  }
  x.by.scale = CastTo(s, x.by.scale, DType::kFloat);
  if (!x.by.zero_point.empty()) x.by.zero_point = CastTo(s, x.by.zero_point, x.values.dtype());
  x.by = x.by.Map([&](const Output& parameter) {
    if (gathered == blocked || parameter.shape().rank() == 0) return parameter;
    return AlongBlocks(s, parameter, x.values, blocked < gathered ? blocked : blocked - rank,
                       block);
  });
  return {CastTo(s, Dequantize(s, x), node.input(2).dtype())};
}
RUNNEL_ONNX_OP("com.microsoft.GatherBlockQuantized", GatherBlockQuantized,
               {.attributes = "bits block_size gather_axis quantize_axis",
                .untrained_inputs = {2}});

}  // namespace
}  // namespace runnel::onnx
