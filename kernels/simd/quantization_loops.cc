// The elementwise loops between floats and 8-bit integers. Their operands are the values, the scale
// and the zero point, and the last gives a loop its type.

#include <array>
#include <limits>

#include "runnel/kernels/simd/loop_tables.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/quantization_loops.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

using FloatTag = hn::ScalableTag<float>;
using IntegerTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Integers = hn::Vec<IntegerTag>;

// Rounds floats to the range of T, around a zero point.
template <typename T>
class Rounder {
 public:
  HWY_INLINE explicit Rounder(Integers zero_point)
      : low_(LessZeroPoint(std::numeric_limits<T>::min(), zero_point)),
        high_(LessZeroPoint(std::numeric_limits<T>::max(), zero_point)),
        offset_(hn::Sub(zero_point, hn::BitCast(IntegerTag(), hn::Set(FloatTag(), kShifter)))) {}

  HWY_INLINE Integers operator()(Floats steps) const {
    const Floats within = hn::Min(hn::IfThenElse(hn::Gt(steps, low_), steps, low_), high_);
    return hn::Add(hn::BitCast(IntegerTag(), hn::Add(within, hn::Set(FloatTag(), kShifter))),
                   offset_);
  }

 private:
  // Adding it rounds half to even, and leaves the integer in the low bits.
  static constexpr float kShifter = 0x1.8p23F;

  static HWY_INLINE Floats LessZeroPoint(int32_t limit, Integers zero_point) {
    return hn::ConvertTo(FloatTag(), hn::Sub(hn::Set(IntegerTag(), limit), zero_point));
  }

  Floats low_;
  Floats high_;
  Integers offset_;
};

// These two read an operand that may repeat, from the element `first` on.
template <typename L>
HWY_INLINE Floats FloatsAt(const LoopArgs& args, int input, int64_t first, const L& lanes) {
  const float* const row = InputOf<float>(args, input);
  return args.repeats[input] ? hn::Set(FloatTag(), *row) : lanes.Load(row + first);
}

template <typename T, typename L>
HWY_INLINE Integers BytesAt(const LoopArgs& args, int input, int64_t first, const L& lanes) {
  const hn::Rebind<T, FloatTag> bytes;
  const T* const row = InputOf<T>(args, input);
  if (args.repeats[input]) return hn::Set(IntegerTag(), *row);
  return hn::PromoteTo(IntegerTag(), hn::LoadN(bytes, row + first + lanes.offset, lanes.count));
}

bool IsPerTensor(const LoopArgs& args) {
  return !args.repeats[0] && args.repeats[1] && args.repeats[2];
}

template <typename T>
void Quantize(const LoopArgs& given) {
  const LoopArgs args = given;
  const FloatTag d;
  const auto width = static_cast<int64_t>(hn::Lanes(d));
  T* const out = static_cast<T*>(args.output);
  int64_t done = 0;
  if (IsPerTensor(args) && args.count >= 4 * width) {
    const hn::Repartition<int16_t, FloatTag> words;
    const hn::Repartition<T, FloatTag> bytes;
    const float* const x = InputOf<float>(args, 0);
    const Floats scale = hn::Set(d, *InputOf<float>(args, 1));
    const Rounder<T> round(hn::Set(IntegerTag(), *InputOf<T>(args, 2)));
    const auto two_at = [&](const float* from) HWY_ATTR {
      return hn::OrderedDemote2To(words, round(hn::Div(hn::LoadU(d, from), scale)),
                                  round(hn::Div(hn::LoadU(d, from + width), scale)));
    };
    for (; done + 4 * width <= args.count; done += 4 * width) {
      hn::StoreU(hn::OrderedDemote2To(bytes, two_at(x + done), two_at(x + done + 2 * width)), bytes,
                 out + done);
    }
  }
  const hn::Rebind<T, FloatTag> narrow;
  ForEachVector<float>(args.count - done, [&](auto lanes) HWY_ATTR {
    const Floats steps = hn::Div(FloatsAt(args, 0, done, lanes), FloatsAt(args, 1, done, lanes));
    const Integers values = Rounder<T>(BytesAt<T>(args, 2, done, lanes))(steps);
    hn::StoreN(hn::DemoteTo(narrow, values), narrow, out + done + lanes.offset, lanes.count);
  });
}

template <typename T>
void Dequantize(const LoopArgs& given) {
  const LoopArgs args = given;
  const FloatTag d;
  const auto width = static_cast<int64_t>(hn::Lanes(d));
  auto* const out = static_cast<float*>(args.output);
  int64_t done = 0;
  if (IsPerTensor(args) && args.count >= width) {
    const hn::Rebind<T, FloatTag> bytes;
    const T* const values = InputOf<T>(args, 0);
    const Floats scale = hn::Set(d, *InputOf<float>(args, 1));
    const Integers zero_point = hn::Set(IntegerTag(), *InputOf<T>(args, 2));
    for (; done + width <= args.count; done += width) {
      const Integers wide = hn::PromoteTo(IntegerTag(), hn::LoadU(bytes, values + done));
      hn::StoreU(hn::Mul(hn::ConvertTo(d, hn::Sub(wide, zero_point)), scale), d, out + done);
    }
  }
  ForEachVector<float>(args.count - done, [&](auto lanes) HWY_ATTR {
    const Integers centred =
        hn::Sub(BytesAt<T>(args, 0, done, lanes), BytesAt<T>(args, 2, done, lanes));
    lanes.Store(hn::Mul(hn::ConvertTo(d, centred), FloatsAt(args, 1, done, lanes)), out + done);
  });
}

}  // namespace

const LoopTable& QuantizationTable() {
  // A division takes about as long as three additions.
  static const auto* const kTable = new LoopTable{
      {.op = "_Quantize", .dtype = DType::kUInt8, .loop = Quantize<uint8_t>, .cost = 3},
      {.op = "_Quantize", .dtype = DType::kInt8, .loop = Quantize<int8_t>, .cost = 3},
      {"_Dequantize", DType::kUInt8, Dequantize<uint8_t>},
      {"_Dequantize", DType::kInt8, Dequantize<int8_t>}};
  return *kTable;
}

}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(QuantizationTable);

const LoopTable& QuantizationLoops() { return HWY_DYNAMIC_DISPATCH(QuantizationTable)(); }

}  // namespace runnel::simd
#endif
