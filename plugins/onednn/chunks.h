// A matmul's depth in chunks, each with panels of its own, and b packed that way.

#pragma once

#include "runnel/plugins/onednn/work_items.h"

namespace runnel::onednn {

// Some columns of one chunk of b.
struct PackedColumns {
  const char* panels;
  // Only integers have them.
  const int32_t* sums;
};

// Nothing in it depends on the matmul's rows.
class Chunks {
 public:
  // The matmul must outlive it.
  Chunks(const RunnelMatMul& matmul, const Format& format, bool b_is_constant);

  int64_t count() const { return cut_.count; }
  int64_t FirstDepthOf(int64_t chunk) const { return chunk * cut_.size; }
  const Panels& PanelsOf(int64_t chunk) const { return panels_[cut_.IsLast(chunk)]; }

  // The first `matrices` of the batch, whole.
  int64_t PackedBytes(int64_t matrices) const { return matrices * matrix_bytes_; }
  void Pack(const plugin::Context& context, int64_t matrices, const void* b, void* packed) const;
  void Unpack(int64_t matrices, const void* packed, void* b) const;
  // In what Pack made. The column begins a panel.
  PackedColumns Find(const char* packed, int64_t matrix, int64_t chunk, int64_t column) const;

  // Only `count` columns of one chunk.
  int64_t PartBytes(int64_t count) const { return ChunkBytes(panels_[0], count); }
  PackedColumns PackPart(const void* b, int64_t matrix, int64_t chunk, int64_t column,
                         int64_t count, char* packed) const;

 private:
  // A packed chunk is its panels, and then its sums.
  static int64_t ChunkBytes(const Panels& panels, int64_t columns);
  Matrix ChunkOf(const void* b, int64_t matrix, int64_t chunk) const;

  const RunnelMatMul& matmul_;
  Cut cut_;
  // For a whole chunk, and for the last.
  std::array<Panels, 2> panels_;
  int64_t matrix_bytes_;
};

}  // namespace runnel::onednn
