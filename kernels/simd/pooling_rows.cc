#include "runnel/kernels/simd/pooling_rows.h"

#include <algorithm>
#include <tuple>

#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/pooling_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// The inputs of one output pixel. With a Side, they are a square of that many in one plane.
template <int64_t Side>
struct Footprint {
  // Gives each pixel's offset, in row-major order.
  template <typename Visitor>
  HWY_INLINE void ForEach(const Visitor& visit) const {
    if constexpr (Side > 0) {
      RUNNEL_UNROLLED (i, Side * Side)
        visit(first + i / Side * row.line_stride + i % Side * row.channels);
    } else {
      for (int64_t z = 0; z < row.planes; ++z) {
        for (int64_t y = 0; y < row.lines; ++y) {
          const int64_t line = first + z * row.plane_stride + y * row.line_stride;
          for (int64_t x = 0; x < columns; ++x) visit(line + x * row.channels);
        }
      }
    }
  }

  const PoolingRow& row;
  int64_t first;
  int64_t columns;
};

// Calls `body(lanes, footprint, offset)` for each vector of each output pixel.
template <typename T, typename Body>
HWY_INLINE void ForEachWindow(const PoolingRow& given, const Body& body) {
  const PoolingRow row = given;
  for (int64_t x = 0; x < row.output_width; ++x) {
    const int64_t start = x * row.stride - row.pad_before;
    const int64_t first = std::max<int64_t>(start, 0);
    const int64_t columns = std::min(start + row.size, row.input_width) - first;
    const auto over_channels = [&](const auto& footprint) RUNNEL_INLINE_LAMBDA {
      ForEachVector<T>(row.channels, [&](auto lanes) RUNNEL_INLINE_LAMBDA {
        body(lanes, footprint, x * row.channels);
      });
    };
    const int64_t side = row.planes == 1 && row.lines == columns ? columns : 0;
    if constexpr (std::is_same_v<T, float>) {
      if (side == 2 || side == 3) {
        if (side == 2) {
          over_channels(Footprint<2>{row, first * row.channels, columns});
        } else {
          over_channels(Footprint<3>{row, first * row.channels, columns});
        }
        continue;
      }
    }
    over_channels(Footprint<0>{row, first * row.channels, columns});
  }
}

// NaN is looked for apart from the maximum, so that neither waits on the other.
template <typename L, typename F, typename T>
HWY_INLINE L::V LargestOf(const L& lanes, const F& footprint, const T* x) {
  auto largest = lanes.Load(x + footprint.first);
  auto has_nan = hn::MaskFalse(hn::ScalableTag<T>());
  // The lines are too short for the CPU to see that the next ones will be wanted.
  const T* const below = x + footprint.row.lines * footprint.row.line_stride + lanes.offset;
  footprint.ForEach([&](int64_t in) RUNNEL_INLINE_LAMBDA {
    __builtin_prefetch(below + in);
    const auto value = lanes.Load(x + in);
    largest = hn::Max(value, largest);
    if constexpr (std::is_floating_point_v<T>) has_nan = hn::Or(has_nan, hn::IsNaN(value));
  });
  if constexpr (std::is_floating_point_v<T>)
    largest = hn::IfThenElse(has_nan, hn::NaN(hn::ScalableTag<T>()), largest);
  return largest;
}

template <typename T>
void Maximum(const PoolingRow& row, const T* x, T* y) {
  ForEachWindow<T>(row, [=](auto lanes, const auto& footprint, int64_t out) RUNNEL_INLINE_LAMBDA {
    lanes.Store(LargestOf(lanes, footprint, x), y + out);
  });
}

// Finds the maximum again. A lane of `pending` is cleared at the first input that equals it.
template <typename T>
void MaximumGradient(const PoolingRow& row, const T* x, const T* dy, T* dx) {
  ForEachWindow<T>(row, [=](auto lanes, const auto& footprint, int64_t out) RUNNEL_INLINE_LAMBDA {
    const auto largest = LargestOf(lanes, footprint, x);
    auto pending = lanes.Load(dy + out);
    footprint.ForEach([&](int64_t in) RUNNEL_INLINE_LAMBDA {
      const auto found = hn::Eq(lanes.Load(x + in), largest);
      lanes.Store(hn::Add(lanes.Load(dx + in), hn::IfThenElseZero(found, pending)), dx + in);
      pending = hn::IfThenZeroElse(found, pending);
    });
  });
}

const auto& OwnLoops() {
  static constexpr std::tuple kLoops = {
      PoolingLoops<float>{Maximum<float>, MaximumGradient<float>},
      PoolingLoops<double>{Maximum<double>, MaximumGradient<double>},
      PoolingLoops<int32_t>{Maximum<int32_t>, nullptr},
      PoolingLoops<int64_t>{Maximum<int64_t>, nullptr}};
  return kLoops;
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(OwnLoops);

template <typename T>
const PoolingLoops<T>& GetPoolingLoops() {
  return std::get<PoolingLoops<T>>(HWY_DYNAMIC_DISPATCH(OwnLoops)());
}

template const PoolingLoops<float>& GetPoolingLoops();
template const PoolingLoops<double>& GetPoolingLoops();
template const PoolingLoops<int32_t>& GetPoolingLoops();
template const PoolingLoops<int64_t>& GetPoolingLoops();

}  // namespace runnel::simd
#endif
