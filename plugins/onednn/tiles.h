// oneDNN's matmul on one thread, from rows of a and panels of b to a tile of sums.
//
// A primitive has fixed sizes, and takes half a millisecond to compile. So sizes are rounded up to
// a few, and each primitive is shared by all the layers and plans that need it. The rows and
// columns that are added hold anything, and their sums are ignored.

#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <memory>
#include <vector>

#include "runnel/plugins/onednn/panels.h"

namespace runnel::onednn {

// Whole register tiles for every instruction set: 6 rows with vectors, and 16 with AMX.
constexpr int64_t kRowStep = 48;
constexpr int64_t kColumnStep = 16;

// All of attention's sizes change with a text's length, so they are rounded further.
constexpr int64_t kQueryStep = 16;
inline int64_t KeyStep(int64_t keys) {
  return std::max<int64_t>(32, std::bit_floor<uint64_t>(keys) / 8);
}

// How many rows are read and written for so many. From kRowStep on, that is no more.
int64_t PaddedRows(int64_t rows);

struct TilePrimitive;

// Runs primitives for one task.
class TileStream {
 public:
  // The scratchpad is the task's own, and as large as any of its tiles needs.
  explicit TileStream(char* scratchpad) : scratchpad_(scratchpad) {}

  void Execute(const TilePrimitive& primitive, const char* a, const char* b, char* c);

 private:
  // Making these takes longer than a call does, so they are kept.
  struct Binding {
    const TilePrimitive* primitive;
    std::array<dnnl::memory, 4> memories;
  };

  char* scratchpad_;
  dnnl::stream stream_{Engine()};
  std::vector<Binding> bindings_;
};

// Thread-safe.
class TileMatMul {
 public:
  // From one row to the next. With 0, a is staged, and the sums are as dense as padding allows.
  struct Strides {
    int64_t a_bytes = 0;
    int64_t sums = 0;
  };

  // Declines if oneDNN has no optimized code for it.
  TileMatMul(const Panels& panels, int64_t columns, std::initializer_list<int64_t> row_counts,
             Strides strides);

  int64_t row_stride() const { return strides_.sums; }
  int64_t scratchpad_bytes() const { return scratchpad_bytes_; }

  // `rows` is one of the row counts. The sums are float or int32.
  void Run(TileStream& stream, int64_t rows, const char* a, const char* packed, char* sums) const;

 private:
  const TilePrimitive* Find(int64_t rows) const;

  Strides strides_;
  int64_t scratchpad_bytes_ = 0;
  std::vector<std::shared_ptr<const TilePrimitive>> primitives_;
};

}  // namespace runnel::onednn
