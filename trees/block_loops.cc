#include "runnel/trees/block_loops.h"

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trees/block_loops.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::trees::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<uint32_t> kWords;
constexpr int kLanes = hn::MaxLanes(kFloats);

template <Choice::Test kTest, bool kLeftIsLeaf, bool kRightIsLeaf>
HWY_INLINE void Choose(const Choice& choice, const void* input, int64_t rows, float* slot) {
  const float* const right_slot = kLeftIsLeaf ? slot : slot + kBlockRows;
  const auto threshold = hn::Set(kFloats, choice.threshold);
  const auto left_leaf = hn::Set(kFloats, choice.left);
  const auto right_leaf = hn::Set(kFloats, choice.right);
#pragma GCC unroll 4
  for (int64_t row = 0; row < rows; row += kLanes) {
    const auto left = kLeftIsLeaf ? left_leaf : hn::Load(kFloats, slot + row);
    const auto right = kRightIsLeaf ? right_leaf : hn::Load(kFloats, right_slot + row);
    if constexpr (kTest == Choice::kInSet) {
      auto found = hn::Zero(kWords);
      for (int word = 0; word < choice.words; ++word) {
        const auto bits =
            hn::LoadU(kWords, static_cast<const uint32_t*>(input) + word * kBlockRows + row);
        found = hn::OrAnd(found, bits, hn::Set(kWords, choice.set[word]));
      }
      hn::Store(
          hn::IfThenElse(hn::RebindMask(kFloats, hn::Eq(found, hn::Zero(kWords))), left, right),
          kFloats, slot + row);
    } else if constexpr (kTest == Choice::kInLargeSet) {
      const auto bit = hn::LoadU(kWords, static_cast<const uint32_t*>(input) + row);
      const auto word = hn::GatherIndex(
          kWords, choice.set, hn::BitCast(hn::ScalableTag<int32_t>(), hn::ShiftRight<5>(bit)));
      const auto is_in =
          hn::TestBit(hn::Shr(word, hn::And(bit, hn::Set(kWords, 31))), hn::Set(kWords, 1));
      hn::Store(hn::IfThenElse(hn::RebindMask(kFloats, is_in), right, left), kFloats, slot + row);
    } else {
      // NaN fails either comparison.
      const auto x = hn::LoadU(kFloats, static_cast<const float*>(input) + row);
      hn::Store(kTest == Choice::kAbove ? hn::IfThenElse(hn::Gt(x, threshold), right, left)
                                        : hn::IfThenElse(hn::Le(x, threshold), left, right),
                kFloats, slot + row);
    }
  }
}

template <Choice::Test kTest>
HWY_INLINE void Choose(const Choice& choice, const void* input, int64_t rows, float* slot) {
  if (choice.left_is_leaf && choice.right_is_leaf) {
    Choose<kTest, true, true>(choice, input, rows, slot);
  } else if (choice.left_is_leaf) {
    Choose<kTest, true, false>(choice, input, rows, slot);
  } else if (choice.right_is_leaf) {
    Choose<kTest, false, true>(choice, input, rows, slot);
  } else {
    Choose<kTest, false, false>(choice, input, rows, slot);
  }
}

void Apply(std::span<const Choice> choices, const void* const* inputs, int64_t rows,
           BlockStack& stack, float* sums) {
  for (const Choice& choice : choices) {
    float* const slot = stack.slots[choice.slot];
    switch (choice.test) {
      case Choice::kAbove:
        Choose<Choice::kAbove>(choice, inputs[choice.feature], rows, slot);
        break;
      case Choice::kAboveOrMissing:
        Choose<Choice::kAboveOrMissing>(choice, inputs[choice.feature], rows, slot);
        break;
      case Choice::kInSet:
        Choose<Choice::kInSet>(choice, inputs[choice.feature], rows, slot);
        break;
      case Choice::kInLargeSet:
        Choose<Choice::kInLargeSet>(choice, inputs[choice.feature], rows, slot);
        break;
    }
  }
  for (int64_t row = 0; row < rows; row += kLanes)
    hn::StoreU(hn::Add(hn::LoadU(kFloats, sums + row), hn::Load(kFloats, stack.slots[0] + row)),
               kFloats, sums + row);
}

}  // namespace
}  // namespace runnel::trees::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::trees {

HWY_EXPORT(Apply);

void ApplyChoices(std::span<const Choice> choices, const void* const* inputs, int64_t rows,
                  BlockStack& stack, float* sums) {
  HWY_DYNAMIC_DISPATCH(Apply)(choices, inputs, rows, stack, sums);
}

}  // namespace runnel::trees
#endif
