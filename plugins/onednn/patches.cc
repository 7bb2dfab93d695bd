#include "runnel/plugins/onednn/patches.h"

#include <algorithm>
#include <cstring>

namespace runnel::onednn {
namespace {

// Stages one term of windows.
class WindowWriter {
 public:
  WindowWriter(const RunnelConvolution& convolution, const Panels& panels, Convert convert,
               uint8_t padding, int64_t first_depth)
      : height_(convolution.height),
        width_(convolution.width),
        channels_(convolution.in_channels / convolution.groups),
        has_adjacent_taps_(convolution.groups == 1 && width_.dilation == 1),
        source_bytes_(panels.format().source_bytes),
        pixel_bytes_(convolution.in_channels * source_bytes_),
        bytes_(panels.format().bytes),
        first_depth_(first_depth),
        depth_(panels.depth()),
        convert_(convert),
        padding_(padding) {}

  int64_t image_bytes() const { return height_.input * width_.input * pixel_bytes_; }

  // That of the output pixel (y, x).
  void Write(const char* image, int64_t y, int64_t x, char* row) const {
    const int64_t top = y * height_.stride - height_.pad_before;
    const int64_t left = x * width_.stride - width_.pad_before;
    const int64_t line_size = width_.taps * channels_;
    const bool is_one_run = has_adjacent_taps_ && left >= 0 && left + width_.taps <= width_.input;
    int64_t at = -first_depth_;
    for (int64_t i = 0; i < height_.taps && at < depth_; ++i, at += line_size) {
      if (at + line_size <= 0) continue;
      const int64_t line = top + i * height_.dilation;
      if (line < 0 || line >= height_.input) {
        Put(nullptr, line_size, at, row);
        continue;
      }
      const char* const pixels = image + line * width_.input * pixel_bytes_;
      if (is_one_run) {
        Put(pixels + left * pixel_bytes_, line_size, at, row);
        continue;
      }
      for (int64_t j = 0; j < width_.taps; ++j) {
        const int64_t column = left + j * width_.dilation;
        const bool is_inside = column >= 0 && column < width_.input;
        Put(is_inside ? pixels + column * pixel_bytes_ : nullptr, channels_, at + j * channels_,
            row);
      }
    }
  }

 private:
  // Writes those of `count` elements from position `at` on that lie in the row. Null is padding.
  void Put(const char* from, int64_t count, int64_t at, char* row) const {
    const int64_t begin = std::max<int64_t>(at, 0);
    const int64_t end = std::min(at + count, depth_);
    if (begin >= end) return;
    if (from == nullptr) {
      std::memset(row + begin * bytes_, padding_, (end - begin) * bytes_);
    } else {
      convert_(from + (begin - at) * source_bytes_, end - begin, row + begin * bytes_);
    }
  }

  RunnelWindowAxis height_;
  RunnelWindowAxis width_;
  int64_t channels_;
  bool has_adjacent_taps_;
  int64_t source_bytes_;
  int64_t pixel_bytes_;
  int64_t bytes_;
  int64_t first_depth_;
  int64_t depth_;
  Convert convert_;
  uint8_t padding_;
};

}  // namespace

bool IsPointwise(const RunnelConvolution& convolution) {
  const auto is_pointwise = [](const RunnelWindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.output == axis.input;
  };
  return is_pointwise(convolution.height) && is_pointwise(convolution.width);
}

RunnelMatMul AsMatMul(const RunnelConvolution& convolution, RunnelBatchAxis& groups) {
  const int64_t channels = convolution.in_channels / convolution.groups;
  const int64_t columns = convolution.out_channels / convolution.groups;
  groups = {convolution.groups, channels, columns, columns};
  RunnelMatMul matmul = {
      .struct_size = sizeof(RunnelMatMul),
      .m = convolution.batch * convolution.height.output * convolution.width.output,
      .n = columns,
      .k = convolution.height.taps * convolution.width.taps * channels,
      .a = convolution.a,
      .b = convolution.b,
      .c_row_stride = convolution.out_channels,
      .num_batch_axes = 1,
      .batch_axes = &groups};
  matmul.a.column_stride = matmul.b.column_stride = 1;
  matmul.a.row_stride = convolution.in_channels;
  matmul.b.row_stride = convolution.out_channels;
  return matmul;
}

void StagePatches(const RunnelConvolution& convolution, const Panels& panels, const char* images,
                  uint8_t padding, int64_t first_row, int64_t rows, int64_t first_depth,
                  char* staged) {
  const int64_t width = convolution.width.output;
  const int64_t height = convolution.height.output;
  for (int term = 0; term < panels.format().terms; ++term) {
    const WindowWriter writer(convolution, panels, panels.format().convert_a[term], padding,
                              first_depth);
    const char* image = images + first_row / width / height * writer.image_bytes();
    int64_t y = first_row / width % height;
    int64_t x = first_row % width;
    for (int64_t i = 0; i < rows; ++i) {
      writer.Write(image, y, x, staged + i * panels.row_bytes() + term * panels.term_bytes());
      if (++x < width) continue;
      x = 0;
      if (++y < height) continue;
      y = 0;
      image += writer.image_bytes();
    }
  }
  panels.ClearPadding(rows, staged);
}

}  // namespace runnel::onednn
