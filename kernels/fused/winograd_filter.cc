#include "runnel/kernels/fused/winograd_filter.h"

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/winograd_tiling.h"

namespace runnel::fused {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// So many tiles make a block that reads a whole filter, and fewer count as few.
constexpr int64_t kManyTiles = 24;

// That pays if several blocks then read it, and the tasks' copies stay in the last-level cache.
bool IsWorthKeeping(int64_t floats, int64_t tiles, int tasks) {
  constexpr int64_t kSmallFloats = 1 << 18;
  constexpr int64_t kCachedFloats = 1 << 21;
  if (floats <= kSmallFloats) return tiles >= kManyTiles * tasks;
  return floats * tasks <= kCachedFloats && tiles >= 8 * kManyTiles * tasks;
}

}  // namespace

WinogradFilter::WinogradFilter(const ConvolutionParams& params, int64_t tiles, int tasks)
    : params_(params),
      loops_(*params.winograd),
      products_(simd::GetProductLoops()),
      tiles_(params.packed_for != nullptr ? *params.packed_for : simd::GetGemmTiles()),
      in_(params.window.in_channels),
      out_(params.window.out_channels),
      is_whole_(IsWorthKeeping(loops_.positions * in_ * out_, tiles, tasks)),
      // With few tiles, a piece and its products stay in the first-level cache. With many they
      // would not anyway, and a larger piece has the inputs and the products read less often.
      piece_depth_(tiles <= kManyTiles ? 32 : 128),
      piece_columns_(tiles <= kManyTiles ? products_.tile_columns : 32),
      layout_(is_whole_ ? simd::ChunkedLayout(in_, out_)
                        : simd::ChunkedLayout(piece_depth_, piece_columns_)) {}

int64_t WinogradFilter::panels_bytes() const {
  if (params_.packed_for != nullptr) return 0;
  return RoundUp(simd::PanelsSize(tiles_, kTaps * in_, out_) * kFloatBytes, kAlignment);
}

int64_t WinogradFilter::workspace_bytes() const {
  const int64_t positions = is_whole_ ? loops_.positions : 2 * (loops_.tile + 2);
  return positions * layout_.position_stride * kFloatBytes;
}

// The gradient of an input has the taps in the opposite order, and the channels the other way
// round.
simd::MatrixView<float> WinogradFilter::MatrixOf(const float* filter, int64_t tap) const {
  if (params_.is_reversed) return {filter + (kTaps - 1 - tap) * in_ * out_, 1, in_};
  return {filter + tap * in_ * out_, out_, 1};
}

// The layout holds to the end of the panel. The next panel's taps follow the last.
simd::FilterTaps WinogradFilter::TapsAt(const float* panels, IndexRange depths,
                                        IndexRange columns) const {
  const int64_t width = tiles_.panel_columns;
  const int64_t within = columns.begin % width;
  return {panels + (columns.begin - within) * kTaps * in_ + depths.begin * width + within,
          in_ * width, width, depths.size(), columns.size()};
}

void WinogradFilter::TransformPair(const float* panels, int64_t pair, IndexRange depths,
                                   IndexRange columns,
                                   const simd::ChunkedMatrices& transformed) const {
  const int64_t width = tiles_.panel_columns;
  for (int64_t j = columns.begin; j < columns.end; j += width)
    loops_.filter_pairs[pair](TapsAt(panels, depths, {j, std::min(j + width, columns.end)}),
                              transformed.From(0, 0, j - columns.begin));
}

const float* WinogradFilter::Panels(const KernelContext& ctx, void* scratch) const {
  const float* const filter = ctx.input<float>(1).data();
  if (params_.packed_for != nullptr) return filter;
  auto* const panels = static_cast<float*>(scratch);
  const int64_t width = tiles_.panel_columns;
  ctx.ParallelFor(CeilDiv(out_, width) * kTaps, in_ * width, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t column = index / kTaps * width;
      tiles_.pack(MatrixOf(filter, index % kTaps).From(0, column), in_,
                  std::min(width, out_ - column), panels + index * in_ * width);
    }
  });
  return panels;
}

void WinogradFilter::TransformWhole(const float* panels, void* workspace) const {
  const simd::ChunkedMatrices whole = PlacedAt(static_cast<float*>(workspace), layout_);
  const int64_t positions = 2 * (loops_.tile + 2);
  for (int64_t pair = 0; pair * positions < loops_.positions; ++pair)
    TransformPair(panels, pair, {0, in_}, {0, out_}, whole.From(pair * positions, 0, 0));
}

void WinogradFilter::MultiplyWhole(const Block& block, void* workspace,
                                   simd::Lookahead& ahead) const {
  products_.multiply({loops_.positions, block.tiles, out_, in_, block.inputs,
                      PlacedAt(static_cast<float*>(workspace), layout_), block.products},
                     ahead);
}

// The filter is cut into parts of whole panels, whose taps are read once for each two rows of
// positions. A part is about 144 KiB, which leaves room in the second-level cache for the next.
void WinogradFilter::MultiplyInPieces(const float* panels, const Block& block,
                                      void* workspace) const {
  constexpr int64_t kTapFloats = 4096;
  const int64_t width = tiles_.panel_columns;
  const int64_t band = std::max(width, piece_columns_);
  const int64_t depth = std::max(kTapFloats / band, piece_depth_);
  const auto depths_from = [&](int64_t p) { return IndexRange{p, std::min(p + depth, in_)}; };
  const auto columns_from = [&](int64_t j) {
    return IndexRange{j, std::min(j + band, block.columns.end)};
  };
  for (int64_t j = block.columns.begin; j < block.columns.end; j += band) {
    for (int64_t p = 0; p < in_; p += depth) {
      simd::Lookahead ahead(loops_.positions * CeilDiv(depths_from(p).size(), piece_depth_) *
                            products_.TilesOf(block.tiles, columns_from(j).size()));
      const bool goes_down = p + depth < in_;
      const IndexRange next = columns_from(goes_down ? j : j + band);
      if (next.size() > 0) {
        const simd::FilterTaps taps = TapsAt(panels, depths_from(goes_down ? p + depth : 0), next);
        ahead.Add(taps.data, taps.rows * width, CeilDiv(next.size(), width) * kTaps,
                  taps.tap_stride);
      }
      MultiplyPart(panels, block, depths_from(p), columns_from(j), workspace, ahead);
    }
  }
}

void WinogradFilter::MultiplyPart(const float* panels, const Block& block, IndexRange depths,
                                  IndexRange columns, void* workspace,
                                  simd::Lookahead& ahead) const {
  const simd::ChunkedMatrices piece = PlacedAt(static_cast<float*>(workspace), layout_);
  const int64_t positions = 2 * (loops_.tile + 2);
  for (int64_t j = columns.begin; j < columns.end; j += piece_columns_) {
    const int64_t n = std::min(piece_columns_, columns.end - j);
    for (int64_t pair = 0; pair * positions < loops_.positions; ++pair) {
      for (int64_t p = depths.begin; p < depths.end; p += piece_depth_) {
        const int64_t k = std::min(piece_depth_, depths.end - p);
        TransformPair(panels, pair, {p, p + k}, {j, j + n}, piece);
        products_.multiply(
            {positions, block.tiles, n, k, block.inputs.From(pair * positions, 0, p), piece,
             block.products.From(pair * positions, 0, j - block.columns.begin),
             /*accumulate=*/p > 0},
            ahead);
      }
    }
  }
}

}  // namespace runnel::fused
