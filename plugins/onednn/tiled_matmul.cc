// A work item is a tile of the result. Its rows of a are staged, which converts them, and stay in
// cache for the next tile. A constant b is packed once, and any other a tile at a time. Long sums
// are cut into chunks, each with its own panels.

#include <cstring>
#include <string>
#include <utility>

#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/patches.h"
#include "runnel/plugins/onednn/work_items.h"
#include "runnel/plugins/onednn/zero_points.h"

namespace runnel::onednn {
namespace {

template <typename T>
[[gnu::target("avx2")]] void Accumulate(const void* __restrict terms, int64_t count,
                                        void* __restrict sums) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(sums)[i] += static_cast<const T*>(terms)[i];
}

// The packed layout follows from it, so it must not depend on the rows.
Cut CutDepth(int64_t depth, const Format& format, bool b_is_constant) {
  const int64_t bytes = format.terms * format.bytes;
  // With chunks, a is staged anew for each tile. Without, what is staged outgrows the cache.
  const int64_t most_bytes = b_is_constant ? 20 << 10 : 4 << 10;
  constexpr int64_t kChunkBytes = 2 << 10;
  return Cut::Every(depth, depth * bytes <= most_bytes ? depth : kChunkBytes / bytes / 64 * 64);
}

class TiledMatMul final : public plugin::ClaimedKernel {
 public:
  TiledMatMul(const plugin::Context& context, const RunnelOffer& offer, Arithmetic arithmetic)
      : offer_(offer),
        matmul_(offer.convolution ? AsMatMul(*offer.convolution, groups_) : *offer.matmul),
        format_(arithmetic, matmul_.a.dtype, matmul_.b.dtype),
        chunks_(CutDepth(matmul_.k, format_, offer.b_is_constant)),
        panels_{Panels(format_, chunks_.size), Panels(format_, chunks_.last())} {
    CutResult(context);
    int64_t scratchpad_bytes = 0;
    for (const Panels& panels : panels_) {
      for (const int64_t columns : {columns_.size, columns_.last()}) {
        tiles_.push_back(TileMatMul(panels, columns, {rows_.size, rows_.last()}));
        scratchpad_bytes = std::max(scratchpad_bytes, tiles_.back().scratchpad_bytes());
      }
    }
    const int64_t rows = PaddedRows(rows_.largest());
    const int64_t tile_bytes = rows * tiles_[0].row_stride() * sizeof(float);
    scratchpad_ = scratch_.Add(scratchpad_bytes);
    staged_ = scratch_.Add(rows * panels_[0].row_bytes());
    row_sums_ = scratch_.Add(rows * sizeof(int32_t));
    sums_ = scratch_.Add(tile_bytes);
    chunk_sums_ = scratch_.Add(chunks_.count > 1 ? tile_bytes : 0);
    packed_ = scratch_.Add(offer.b_is_constant ? 0 : PackedBytes(panels_[0], columns_.size));
    context.RequestScratch(tasks_ * scratch_.bytes());
    if (offer.b_is_constant) {
      context.RequestPacking("panels " + std::to_string(static_cast<int>(arithmetic)) + " in " +
                                 std::to_string(num_matrices()),
                             num_matrices() * matrix_bytes(),
                             /*is_reversible=*/format_.bytes == format_.source_bytes);
    }
  }

  void Run(const plugin::Context& context) const override {
    const Operands operands = {
        context.DataOf<char>(matmul_.a), context.DataOf<char>(matmul_.b),
        static_cast<char*>(context.output(0).data),
        format_.is_integer() ? ZeroPoints(context, offer_, matmul_, num_matrices() * matmul_.n)
                             : ZeroPoints()};
    char* const scratch = context.scratch();
    WorkItems items(num_items(), tasks_);
    ReportingMemory([&] {
      context.RunTasks(tasks_, [&](int index) {
        char* const own = scratch + index * scratch_.bytes();
        Task task = {own, TileStream(own + scratchpad_)};
        items.Take(index, [&](int64_t item) {
          RunnelBlock block = Multiply(operands, item, task);
          if (!NeedsFinish(offer_)) return Store(block, operands.c);
          context.Finish(index, block);
        });
      });
    });
  }

  void Pack(const plugin::Context& context, const void* b, void* packed) const override {
    const Cut columns = Cut::Every(matmul_.n, kMostColumns);
    const int64_t count = num_matrices() * chunks_.count * columns.count;
    const int tasks = static_cast<int>(std::min<int64_t>(context.thread_limit(), count));
    WorkItems items(count, tasks);
    context.RunTasks(tasks, [&](int task) {
      items.Take(task, [&](int64_t item) {
        const int64_t part = item % columns.count;
        const int64_t chunk = item / columns.count % chunks_.count;
        const int64_t matrix = item / columns.count / chunks_.count;
        PackColumns(PanelsOf(chunk), ChunkOfB(b, matrix, chunk), part * columns.size,
                    columns.SizeOf(part), matmul_.n,
                    static_cast<char*>(packed) + PackedOffset(matrix, chunk));
      });
    });
  }

  void Unpack(const void* packed, void* b) const override {
    for (int64_t matrix = 0; matrix < num_matrices(); ++matrix) {
      for (int64_t chunk = 0; chunk < chunks_.count; ++chunk) {
        PanelsOf(chunk).Unpack(static_cast<const char*>(packed) + PackedOffset(matrix, chunk),
                               matmul_.n, ChunkOfB(b, matrix, chunk));
      }
    }
  }

 private:
  static constexpr int64_t kMostColumns = 256;

  struct Operands {
    const char* a;
    const char* b;
    char* c;
    ZeroPoints zero_points;
  };

  struct Task {
    char* scratch;
    TileStream stream;
    // What the scratch holds: a block of rows, and a tile's columns, counted through the batch.
    int64_t staged = -1;
    int64_t packed = -1;
  };

  void CutResult(const plugin::Context& context) {
    // What a second-level cache holds beside the other factor.
    constexpr int64_t kFactorBytes = 512 << 10;
    const int64_t depth_bytes = panels_[0].row_bytes();
    // Each block of rows reads all of b, and packs it unless it is constant.
    int64_t rows = depth_bytes * matmul_.n <= kFactorBytes / 2 ? 2 * kRowStep : 4 * kRowStep;
    if (rows * depth_bytes > 2 * kFactorBytes) rows /= 2;
    int64_t columns = kMostColumns;
    while (columns > PanelColumns() && panels_[0].PackedBytes(columns) > kFactorBytes) columns /= 2;
    if (offer_.needs_whole_rows) columns = matmul_.n;
    tasks_ = ThreadsFor(context, 1.0 * BatchSize(matmul_) * matmul_.m * matmul_.n * matmul_.k);
    // Threads end together if each has several items.
    constexpr int64_t kItemsForTask = 6;
    while (true) {
      rows_ = Cut::Rows(matmul_.m, rows);
      columns_ = Cut::Every(matmul_.n, columns);
      if (tasks_ == 1 || num_items() >= kItemsForTask * tasks_) break;
      if (!offer_.needs_whole_rows && columns > PanelColumns()) {
        columns /= 2;
      } else if (rows > kRowStep && num_items() % tasks_ != 0) {
        rows /= 2;
      } else {
        break;
      }
    }
    tasks_ = static_cast<int>(std::min<int64_t>(tasks_, num_items()));
  }

  int64_t num_items() const { return BatchSize(matmul_) * rows_.count * columns_.count; }
  // Of a constant b.
  int64_t num_matrices() const { return offer_.convolution ? groups_.size : 1; }
  const Panels& PanelsOf(int64_t chunk) const { return panels_[chunks_.IsLast(chunk)]; }

  // A packed chunk is its panels, and for integers then the sum of each column.
  int64_t PackedBytes(const Panels& panels, int64_t columns) const {
    const int64_t sums = format_.is_integer() ? RoundUp(columns, PanelColumns()) : 0;
    return panels.PackedBytes(columns) + sums * sizeof(int32_t);
  }
  int64_t matrix_bytes() const {
    return (chunks_.count - 1) * PackedBytes(panels_[0], matmul_.n) +
           PackedBytes(panels_[1], matmul_.n);
  }
  int64_t PackedOffset(int64_t matrix, int64_t chunk) const {
    return matrix * matrix_bytes() + chunk * PackedBytes(panels_[0], matmul_.n);
  }

  Matrix ChunkOfB(const void* b, int64_t index, int64_t chunk) const {
    const int64_t offset = BatchOffsets(matmul_, index).b * format_.source_bytes;
    return Matrix::Of(static_cast<const char*>(b) + offset, matmul_.b, format_)
        .From(chunk * chunks_.size, 0);
  }

  // Fills in `count` columns from `first` on, of a packed chunk that has `all`.
  void PackColumns(const Panels& panels, const Matrix& b, int64_t first, int64_t count, int64_t all,
                   char* chunk) const {
    char* const packed = chunk + panels.PackedBytes(first);
    panels.Pack(b.From(0, first), count, packed);
    if (!format_.is_integer()) return;
    panels.SumColumns(packed, count,
                      reinterpret_cast<int32_t*>(chunk + panels.PackedBytes(all)) + first);
  }

  void Stage(const Operands& operands, int64_t index, int64_t chunk, const RunnelBlock& block,
             char* scratch) const {
    const Panels& panels = PanelsOf(chunk);
    const char* const a = operands.a + BatchOffsets(matmul_, index).a * format_.source_bytes;
    const int64_t depth = chunk * chunks_.size;
    if (offer_.convolution != nullptr) {
      StagePatches(*offer_.convolution, panels, a, operands.zero_points.of_a(), block.first_row,
                   block.rows, depth, scratch + staged_);
    } else {
      panels.Stage(Matrix::Of(a, matmul_.a, format_).From(block.first_row, depth), block.rows,
                   scratch + staged_);
    }
    operands.zero_points.SumRows(panels, scratch + staged_, block.rows,
                                 reinterpret_cast<int32_t*>(scratch + row_sums_));
  }

  // Returns the item's sums, which are in the task's scratch.
  RunnelBlock Multiply(const Operands& operands, int64_t item, Task& task) const {
    const int64_t column_part = item % columns_.count;
    const int64_t row_part = item / columns_.count % rows_.count;
    const int64_t index = item / columns_.count / rows_.count;
    const int64_t group = offer_.convolution ? index : 0;
    const int64_t column = column_part * columns_.size;
    const bool is_narrow = columns_.IsLast(column_part);
    RunnelBlock block = {.struct_size = sizeof(RunnelBlock),
                         .matmul = index - group,
                         .first_row = row_part * rows_.size,
                         .rows = rows_.SizeOf(row_part),
                         .first_column = group * matmul_.n + column,
                         .columns = columns_.SizeOf(column_part),
                         .values = nullptr,
                         .row_stride = tiles_[is_narrow].row_stride()};
    const auto must_renew = [&](int64_t& held, int64_t wanted) {
      return std::exchange(held, wanted) != wanted || chunks_.count > 1;
    };
    for (int64_t chunk = 0; chunk < chunks_.count; ++chunk) {
      const Panels& panels = PanelsOf(chunk);
      if (must_renew(task.staged, item / columns_.count))
        Stage(operands, index, chunk, block, task.scratch);
      const bool is_packed = offer_.b_is_constant;
      if (!is_packed && must_renew(task.packed, index * columns_.count + column_part)) {
        PackColumns(panels, ChunkOfB(operands.b, index, chunk).From(0, column), 0, block.columns,
                    block.columns, task.scratch + packed_);
      }
      const char* const packed =
          is_packed ? operands.b + PackedOffset(group, chunk) : task.scratch + packed_;
      const int64_t first = is_packed ? column : 0;
      block.values = task.scratch + (chunk == 0 ? sums_ : chunk_sums_);
      tiles_[2 * chunks_.IsLast(chunk) + is_narrow].Run(
          task.stream, block.rows, task.scratch + staged_, packed + panels.PackedBytes(first),
          block.values);
      if (format_.is_integer()) {
        const char* const sums = packed + panels.PackedBytes(is_packed ? matmul_.n : block.columns);
        operands.zero_points.Apply(reinterpret_cast<const int32_t*>(task.scratch + row_sums_),
                                   reinterpret_cast<const int32_t*>(sums) + first, block);
      }
      if (chunk == 0) continue;
      const auto accumulate = format_.is_integer() ? Accumulate<uint32_t> : Accumulate<float>;
      accumulate(block.values, block.rows * block.row_stride, task.scratch + sums_);
    }
    block.values = task.scratch + sums_;
    return block;
  }

  void Store(const RunnelBlock& block, char* result) const {
    const int64_t corner = BatchOffsets(matmul_, block.matmul).c + block.first_column;
    for (int64_t i = 0; i < block.rows; ++i) {
      std::memcpy(result + (corner + (block.first_row + i) * matmul_.c_row_stride) * sizeof(float),
                  static_cast<const char*>(block.values) + i * block.row_stride * sizeof(float),
                  block.columns * sizeof(float));
    }
  }

  const RunnelOffer& offer_;
  RunnelBatchAxis groups_ = {};
  RunnelMatMul matmul_;
  Format format_;
  Cut chunks_;
  Cut rows_ = {};
  Cut columns_ = {};
  int tasks_ = 1;
  // For a whole chunk, and for the last.
  std::array<Panels, 2> panels_;
  // For each of those: a whole tile's columns, and the last's.
  std::vector<TileMatMul> tiles_;
  // Of each task, and the offsets in it.
  ScratchPlan scratch_;
  int64_t scratchpad_ = 0;
  int64_t staged_ = 0;
  int64_t row_sums_ = 0;
  int64_t sums_ = 0;
  int64_t chunk_sums_ = 0;
  int64_t packed_ = 0;
};

}  // namespace

Kernel PrepareTiledMatMul(const plugin::Context& context, const RunnelOffer& offer,
                          Arithmetic arithmetic) {
  return std::make_unique<TiledMatMul>(context, offer, arithmetic);
}

}  // namespace runnel::onednn
