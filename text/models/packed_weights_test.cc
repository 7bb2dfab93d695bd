#include "runnel/text/models/packed_weights.h"

#include <cmath>

#include <gtest/gtest.h>

#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"
#include "runnel/text/models/key_value_cache.h"
#include "runnel/text/models/layers.h"

namespace runnel::text {
namespace {

using internal::PackedMatrix;
using internal::PackedWeights;
using kernels::Storage;
using test::Holds;

class TextKernels : public test::EachInstructionSet {
 protected:
  Output Random(const Shape& shape) {
    return s.AsOutput(test::RandomTensor(DType::kFloat, shape, ++seed));
  }

  StatusOr<PackedMatrix> Pack(const Output& weights, std::optional<Storage> quantized,
                              bool inputs_first = false, const Output& observed = {}) const {
    PackedWeights packed(/*threads=*/2, /*file_bytes=*/0);
    const onnx::StoredTensor stored = *onnx::Encode("w", *weights.tensor());
    if (!observed.empty()) packed.Observe(s, "w", stored, inputs_first, observed);
    return packed.Add(s, "w", stored, inputs_first, quantized);
  }

  Output Unpacked(const PackedMatrix& matrix) const {
    return matrix.Gather(s, ops::Range(s, 0, static_cast<int>(matrix.layout.units), 1));
  }

  // The root mean square of their difference.
  double Distance(const Output& a, const Output& b) const {
    return std::sqrt(*ops::Mean(s, ops::Square(s, a - b), {0, 1}).tensor()->scalar<float>());
  }

  Output Plain(const Output& x, const Output& weights) const {
    return ops::MatMul(s, x, weights, {.transpose_b = true});
  }

  const Scope s = Scope::NewEagerScope({.threads = 2, .use_plugins = false});
  int seed = 0;
};
RUNNEL_ON_EACH_INSTRUCTION_SET(TextKernels);

struct Format {
  DType stored;
  std::optional<Storage> quantized;
  // Of the weights, which are in [-1, 1), and of a product with rounded rows.
  double weight_error;
  double product_error;
};

constexpr Format kFormats[] = {
    {DType::kFloat, {}, 0, 2e-5},
    {DType::kBFloat16, {}, 0, 2e-5},
    {DType::kHalf, {}, 0, 2e-5},
    {DType::kBFloat16, Storage::kInt8, 0.003, 5e-4},
    {DType::kFloat, Storage::kInt4, 0.04, 0.08},
};

TEST_P(TextKernels, APackedMatrixIsTheFloatsThatItStandsFor) {
  for (const Format& format : kFormats) {
    for (const auto& [units, inputs] : {std::pair(1, 1), {17, 33}, {48, 64}, {565, 70}}) {
      SCOPED_TRACE(testing::Message() << &format - kFormats << ": " << units << " by " << inputs);
      const Output stored = ops::Cast(s, Random({units, inputs}), format.stored);
      const PackedMatrix matrix = *Pack(stored, format.quantized);
      const Output weights = Unpacked(matrix);
      EXPECT_LE(Distance(weights, ops::Cast(s, stored, DType::kFloat)), format.weight_error);
      EXPECT_TRUE(Holds(Unpacked(*Pack(ops::Transpose(s, stored, {1, 0}), format.quantized, true)),
                        weights.tensor()));
      for (const int rows : {0, 1, 2, 3, 4, 5, 6, 7, 13, 203}) {
        const Output x = Random({rows, inputs});
        const Output dy = Random({rows, units});
        GradientTape tape(s);
        const Output y = matrix.Multiply(s, x);
        const Output dx = tape.Gradients({ops::Sum(s, y * dy, {0, 1})}, {x})[0];
        EXPECT_TRUE(Holds(y, Plain(x, weights).tensor(), format.product_error)) << rows;
        EXPECT_TRUE(Holds(dx, ops::MatMul(s, dy, weights).tensor(), 5e-5)) << rows;
        if (rows == 0) continue;
        EXPECT_TRUE(Holds(matrix.Multiply(s, x[-1]), y[-1].tensor())) << rows;
      }
    }
  }
}

TEST_P(TextKernels, TheLargestLevelsDoNotOverflow) {
  std::vector<double> signs(1024);
  for (size_t i = 0; i < signs.size(); ++i) signs[i] = i / 64 % 2 == 0 ? 1 : -1;
  const Output weights = s.AsOutput(test::FromNumbers(DType::kFloat, {16, 64}, signs));
  for (const Storage storage : {Storage::kInt8, Storage::kInt4}) {
    EXPECT_TRUE(Holds(Pack(weights, storage)->Multiply(s, weights),
                      Plain(weights, weights).tensor(), 0.02));
  }
}

TEST_P(TextKernels, QuantizingSparesTheInputsThatMatter) {
  std::vector<float> spike(64, 1);
  spike[5] = 100;
  const Output x = Random({40, 64}) * spike;
  const Output weights = Random({64, 64});
  const auto error = [&](const Output& w, Storage storage, const Output& observed = {}) {
    return Distance(Pack(w, storage, false, observed)->Multiply(s, x), Plain(x, w));
  };
  EXPECT_LT(error(weights, Storage::kInt4, x), error(weights, Storage::kInt4) / 2);
  // Every unit has nearly the same weight for the large input.
  EXPECT_LT(error(weights / spike + 1, Storage::kInt8), error(weights, Storage::kInt8) / 3);
  EXPECT_EQ(error(weights * 0, Storage::kInt4), 0);
}

TEST_P(TextKernels, BadNumbersAndShapesAreNotHidden) {
  EXPECT_ERROR(kInvalidArgument, "NaN", Pack(Random({4, 4}) * NAN, Storage::kInt8));
  const PackedMatrix matrix = *Pack(Random({3, 2}), Storage::kInt4);
  EXPECT_TRUE(Holds(matrix.Multiply(s, s.AsOutput({1.0F, NAN})), {NAN, NAN, NAN}));
  EXPECT_ERROR(kInvalidArgument, "[1,3]", matrix.Multiply(s, Random({1, 3})));
  EXPECT_ERROR(kInvalidArgument, "the id 3", matrix.Gather(s, s.AsOutput({0, 3})));
  const PackedMatrix short_of_bytes = {{Storage::kInt4, 2, 17}, matrix.bytes};
  EXPECT_ERROR(kInvalidArgument, "uint8", short_of_bytes.Multiply(s, Random({1, 2})));
}

// The tokens [begin, end) of a row of the batch. Without a cache they are padding.
struct Part {
  const KeyValueCache* cache;
  int row;
  int begin;
  int end;
};

Output Take(const Scope& s, const Output& x, const std::vector<Part>& parts) {
  std::vector<Output> pieces;
  for (const Part& part : parts) {
    const Output piece = x[{part.row, Slice{.begin = part.begin, .end = part.end}}];
    pieces.push_back(part.cache != nullptr ? piece : piece * 0);
  }
  return ops::ExpandDims(s, pieces.size() > 1 ? ops::ConcatV2(s, pieces, 0) : pieces[0], 0);
}

AttentionCache CacheOf(const Scope& s, const std::vector<Part>& parts) {
  std::vector<const KeyValueCache*> caches;
  std::vector<int32_t> positions;
  for (const Part& part : parts) {
    for (int position = part.begin; position < part.end; ++position) {
      caches.push_back(part.cache);
      positions.push_back(position);
    }
  }
  const Shape shape = {1, std::ssize(caches)};
  return {s.AsOutput(KeyValueCache::Handles(shape, caches)),
          s.AsOutput(Tensor::FromValues<int32_t>(shape, positions))};
}

TEST_P(TextKernels, CachedAttentionIsPlainAttention) {
  for (const auto& [heads, groups, size, window] :
       {std::tuple(6, 2, 32, 0), {2, 2, 5, 3}, {26, 1, 20, 70}}) {
    const Output queries = Random({2, 140, heads, size}) * 4;
    const Output keys = Random({2, 140, groups, size});
    const Output values = Random({2, 140, groups, size});
    AttentionOptions options = {.causal = true, .window = window};
    const Output expected = Attention(s, queries, keys, values, options);
    const KeyValueCache a(140);
    const KeyValueCache b(1 << 30);
    const std::vector<Part> steps[] = {
        {{&a, 0, 0, 63}},
        {{&a, 0, 63, 64}, {&b, 1, 0, 131}, {nullptr, 0, 0, 2}, {&a, 0, 64, 66}},
        {{&b, 1, 131, 132}, {&a, 0, 66, 140}},
        // It goes back, and is given another text.
        {{&b, 1, 60, 70}, {&a, 1, 0, 5}},
    };
    for (const std::vector<Part>& parts : steps) {
      options.cache = CacheOf(s, parts);
      EXPECT_TRUE(Holds(Attention(s, Take(s, queries, parts), Take(s, keys, parts),
                                  Take(s, values, parts), options),
                        Take(s, expected, parts).tensor(), 1e-5))
          << heads << " heads, step " << &parts - steps;
    }
  }
}

TEST_P(TextKernels, ACacheIsFilledInOrder) {
  const KeyValueCache cache(4);
  const auto attend = [&](const std::vector<Part>& parts, int size = 2, bool causal = true) {
    const Output x = Take(s, Random({1, 8, 1, size}), parts);
    return Attention(s, x, x, x, {.causal = causal, .cache = CacheOf(s, parts)});
  };
  EXPECT_ERROR(kInvalidArgument, "is 0, not 1", attend({{&cache, 0, 1, 2}}));
  EXPECT_ERROR(kInvalidArgument, "is 2, not 1", attend({{&cache, 0, 0, 2}, {&cache, 0, 1, 2}}));
  EXPECT_ERROR(kOutOfRange, "a cache of 4", attend({{&cache, 0, 0, 5}}));
  EXPECT_ERROR(kInvalidArgument, "other heads", attend({{&cache, 0, 0, 1}}, 3));
  EXPECT_ERROR(kInvalidArgument, "is causal", attend({{&cache, 0, 0, 1}}, 2, false));
}

}  // namespace
}  // namespace runnel::text
