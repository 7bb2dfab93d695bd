#include "runnel/kernels/fused/winograd_tiling.h"

#include "runnel/core/base/dcheck.h"

namespace runnel::fused {

WinogradTiling::WinogradTiling(const Window& window, const simd::WinogradLoops& loops)
    : window_(window),
      loops_(loops),
      down_(CeilDiv(window.height.output, loops.tile)),
      across_(CeilDiv(window.width.output, loops.tile)),
      input_{window.height.input,      window.width.input,      window.in_channels,
             window.height.pad_before, window.width.pad_before, loops.tile + 2},
      result_{window.height.output, window.width.output, window.out_channels, 0, 0, loops.tile},
      zeros_(input_.side * std::max(window.in_channels, window.out_channels)) {
  RUNNEL_DCHECK(window.height.size == 3 && window.width.size == 3 && window.groups == 1);
  RUNNEL_DCHECK(window.height.stride == 1 && window.width.stride == 1);
  RUNNEL_DCHECK(std::min(window.in_channels, window.out_channels) >= simd::kMinWinogradChannels);
}

void WinogradTiling::TransformInputs(const float* images, IndexRange tiles,
                                     const simd::ChunkedMatrices& transformed) const {
  Transform(loops_.input, input_, images, tiles, transformed);
}

void WinogradTiling::TransformGradients(const float* images, IndexRange tiles,
                                        const simd::ChunkedMatrices& transformed) const {
  Transform(loops_.result_gradient, result_, images, tiles, transformed);
}

void WinogradTiling::FetchInputs(const float* images, IndexRange tiles,
                                 simd::Lookahead& ahead) const {
  Fetch(input_, images, tiles, ahead);
}

void WinogradTiling::FetchResults(const float* images, IndexRange tiles,
                                  simd::Lookahead& ahead) const {
  Fetch(result_, images, tiles, ahead);
}

void WinogradTiling::Transform(simd::WinogradLoops::Forward transform, const Images& layout,
                               const float* images, IndexRange tiles,
                               const simd::ChunkedMatrices& transformed) const {
  ForEachRun(tiles, [&](const Run& run) {
    simd::InputTiles input = {run.count,           {},           zeros_.data(),
                              run.x - layout.left, layout.width, layout.channels};
    for (int64_t i = 0; i < layout.side; ++i) {
      const int64_t y = run.y - layout.above + i;
      if (y >= 0 && y < layout.height)
        input.lines[i] = images + (run.image * layout.height + y) * layout.width * layout.channels;
    }
    transform(input, transformed.From(0, run.first, 0));
  });
}

void WinogradTiling::Fetch(const Images& layout, const float* images, IndexRange tiles,
                           simd::Lookahead& ahead) const {
  // The lines that the rows of tiles up to this one have needed.
  const auto lines_before = [&](int64_t tile) {
    const int64_t row = CeilDiv(std::min(tile, size()), across_);
    const int64_t end = (row % down_ - 1) * loops_.tile - layout.above + layout.side;
    return row / down_ * layout.height +
           (row % down_ == 0 ? 0 : std::clamp<int64_t>(end, 0, layout.height));
  };
  const int64_t first = lines_before(tiles.begin);
  const int64_t line = layout.width * layout.channels;
  // More would push the block itself out of the cache.
  ahead.Add(images + first * line,
            std::min((lines_before(tiles.end) - first) * line, kWinogradBlockFloats));
}

}  // namespace runnel::fused
