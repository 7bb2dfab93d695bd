// The steps are interpreted on tiles that stay in registers, so that choosing a step, and loading
// its operand for each column, is shared by eight vectors.

#include "runnel/kernels/simd/block_steps.h"

#include <algorithm>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/block_steps.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// Of `Vectors` whole vectors in each row, or for 0, of one with only `count` lanes.
template <int Rows, int Vectors>
class Tile {
 public:
  HWY_INLINE Tile(const StoredBlock& block, int64_t row, int64_t column, int64_t count)
      : block_(block), row_(row), column_(column), count_(count) {}

  HWY_INLINE void Run(const BlockSteps& steps) {
    Load(steps);
    for (const BlockStep& step : steps.steps) Apply(step);
    if (steps.to == BlockSteps::kByte) {
      StoreBytes();
    } else {
      StoreWords();
    }
  }

 private:
  static constexpr int kWidth = std::max(Vectors, 1);

  // Vector `j` of a row, with a lane for each float.
  template <typename T>
  HWY_INLINE auto Read(const T* row, int64_t j) const {
    const hn::Rebind<T, Floats> d;
    if constexpr (Vectors > 0) return hn::LoadU(d, row + j * kLanes);
    return hn::LoadN(d, row, count_);
  }

  template <typename T>
  HWY_INLINE const T* OfColumns(const void* operand) const {
    return static_cast<const T*>(operand) + block_.first_column + column_;
  }

  // Replaces each vector by body(it, its row, its place in the row).
  template <typename Body>
  HWY_INLINE void Update(const Body& body) {
    RUNNEL_UNROLLED (i, Rows)
      RUNNEL_UNROLLED (j, kWidth) values_[i][j] = body(values_[i][j], i, j);
  }

  HWY_INLINE void Load(const BlockSteps& steps) {
    const hn::RebindToSigned<Floats> integers;
    const int64_t stride = block_.source_stride;
    const float* const source = static_cast<const float*>(block_.source) + row_ * stride + column_;
    RUNNEL_UNROLLED (i, Rows)
      RUNNEL_UNROLLED (j, kWidth) values_[i][j] = Read(source + i * stride, j);
    if (steps.from == BlockSteps::kFloat) return;
    if (steps.integer_bias != nullptr) {
      const auto* const bias = OfColumns<int32_t>(steps.integer_bias);
      Update([&](Vector x, int64_t, int64_t j) RUNNEL_INLINE_LAMBDA {
        return hn::BitCast(Floats(), hn::Add(hn::BitCast(integers, x), Read(bias, j)));
      });
    }
    if (steps.to == BlockSteps::kInt32) return;
    Update([&](Vector x, int64_t, int64_t)
               RUNNEL_INLINE_LAMBDA { return hn::ConvertTo(Floats(), hn::BitCast(integers, x)); });
  }

  template <bool Multiplies>
  HWY_INLINE void ApplyToColumns(const BlockStep& step) {
    RUNNEL_UNROLLED (j, kWidth) {
      const Vector operand = step.operand == nullptr ? hn::Set(Floats(), step.scale)
                                                     : Read(OfColumns<float>(step.operand), j);
      RUNNEL_UNROLLED (i, Rows) {
        values_[i][j] =
            Multiplies ? hn::Mul(values_[i][j], operand) : hn::Add(values_[i][j], operand);
      }
    }
  }

  template <typename T>
  HWY_INLINE void AddResidual(const BlockStep& step) {
    const Floats d;
    const int64_t stride = block_.result_stride;
    const T* const residual =
        static_cast<const T*>(step.operand) + block_.offset + row_ * stride + column_;
    const Vector scale = hn::Set(d, step.scale);
    const Vector zero_point = hn::Set(d, step.zero_point);
    Update([&](Vector x, int64_t i, int64_t j) RUNNEL_INLINE_LAMBDA {
      const auto stored = Read(residual + i * stride, j);
      if constexpr (sizeof(T) == 1) {
        const Vector wide = hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Floats>(), stored));
        return hn::Add(x, hn::Mul(hn::Sub(wide, zero_point), scale));
      } else {
        return hn::Add(x, stored);
      }
    });
  }

  HWY_INLINE void Apply(const BlockStep& step) {
    const Floats d;
    switch (step.kind) {
      case BlockStep::kAdd:
        return ApplyToColumns<false>(step);
      case BlockStep::kMultiply:
        return ApplyToColumns<true>(step);
      case BlockStep::kAddFloats:
        return AddResidual<float>(step);
      case BlockStep::kAddUnsignedBytes:
        return AddResidual<uint8_t>(step);
      case BlockStep::kAddSignedBytes:
        return AddResidual<int8_t>(step);
      case BlockStep::kDequantize:
        return Update([&](Vector x, int64_t, int64_t) RUNNEL_INLINE_LAMBDA {
          return hn::Mul(hn::Sub(x, hn::Set(d, step.zero_point)), hn::Set(d, step.scale));
        });
      case BlockStep::kQuantize:
        return Update([&](Vector x, int64_t, int64_t) RUNNEL_INLINE_LAMBDA {
          const Vector low = hn::Set(d, step.low);
          x = hn::Add(hn::Round(hn::Mul(x, hn::Set(d, step.scale))), hn::Set(d, step.zero_point));
          return hn::Min(hn::IfThenElse(hn::Gt(x, low), x, low), hn::Set(d, step.high));
        });
      case BlockStep::kClamp:
        return Update([&](Vector x, int64_t, int64_t) RUNNEL_INLINE_LAMBDA {
          return AtMost(hn::Set(d, step.high), AtLeast(hn::Set(d, step.low), x));
        });
    }
  }

  HWY_INLINE void StoreWords() const {
    const int64_t stride = block_.target_stride;
    float* const target = static_cast<float*>(block_.target) + row_ * stride + column_;
    RUNNEL_UNROLLED (i, Rows) {
      if constexpr (Vectors == 0) StoreFirst(values_[i][0], target + i * stride, count_);
      RUNNEL_UNROLLED (j, Vectors)
        hn::StoreU(values_[i][j], Floats(), target + i * stride + j * kLanes);
    }
  }

  HWY_INLINE void StoreBytes() const {
    const hn::Rebind<uint8_t, Floats> bytes;
    const int64_t stride = block_.target_stride;
    uint8_t* const target = static_cast<uint8_t*>(block_.target) + row_ * stride + column_;
    RUNNEL_UNROLLED (i, Rows) {
      RUNNEL_UNROLLED (j, kWidth) {
        const auto integers = hn::ConvertInRangeTo(hn::RebindToSigned<Floats>(), values_[i][j]);
        const auto low =
            hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), integers));
        if constexpr (Vectors > 0) {
          hn::StoreU(low, bytes, target + i * stride + j * kLanes);
        } else {
          hn::StoreN(low, bytes, target + i * stride, count_);
        }
      }
    }
  }

  const StoredBlock& block_;
  const int64_t row_;
  const int64_t column_;
  const int64_t count_;
  Vector values_[Rows][kWidth];
};

// The block is a copy, which no store can be taken to change.
template <int Rows>
void ApplyToRows(const BlockSteps& steps, const StoredBlock block, int64_t row) {
  int64_t column = 0;
  for (; column + 2 * kLanes <= block.columns; column += 2 * kLanes)
    Tile<Rows, 2>(block, row, column, 2 * kLanes).Run(steps);
  for (; column < block.columns; column += kLanes)
    Tile<Rows, 0>(block, row, column, std::min(kLanes, block.columns - column)).Run(steps);
}

void ApplyToAllRows(const BlockSteps& steps, const StoredBlock& block) {
  constexpr int kRows = 4;
  int64_t row = 0;
  for (; row + kRows <= block.rows; row += kRows) ApplyToRows<kRows>(steps, block, row);
  for (; row < block.rows; ++row) ApplyToRows<1>(steps, block, row);
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(ApplyToAllRows);

void ApplySteps(const BlockSteps& steps, const StoredBlock& block) {
  HWY_DYNAMIC_DISPATCH(ApplyToAllRows)(steps, block);
}

}  // namespace runnel::simd
#endif
