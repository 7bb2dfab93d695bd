// A work item is a tile of the result. Its rows of a are staged, which converts them, and stay in
// cache for the next tile. A constant b is packed once, and any other a tile at a time.

#include <cstring>
#include <string>
#include <utility>

#include "runnel/plugins/onednn/chunks.h"
#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/patches.h"
#include "runnel/plugins/onednn/zero_points.h"

namespace runnel::onednn {
namespace {

template <typename T>
[[gnu::target("avx2")]] void Accumulate(const void* __restrict terms, int64_t count,
                                        void* __restrict sums) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(sums)[i] += static_cast<const T*>(terms)[i];
}

// The work items of a matmul, in the order of its batch, then its rows, then its columns.
struct Grid {
  Grid(const plugin::Context& context, const RunnelMatMul& matmul, const Panels& panels,
       bool needs_whole_rows)
      : batch(BatchSize(matmul)),
        tasks(ThreadsFor(context, 1.0 * batch * matmul.m * matmul.n * matmul.k)) {
    // What a second-level cache holds beside the other factor.
    constexpr int64_t kFactorBytes = 512 << 10;
    // Each block of rows reads all of b, and packs it unless it is constant.
    int64_t height = (panels.PackedBytes(matmul.n) <= kFactorBytes / 2 ? 2 : 4) * kRowStep;
    if (height * panels.row_bytes() > 2 * kFactorBytes) height /= 2;
    int64_t width = 256;
    while (width > PanelColumns() && panels.PackedBytes(width) > kFactorBytes) width /= 2;
    if (needs_whole_rows) width = matmul.n;
    // Threads end together if each has several items.
    constexpr int64_t kItemsForTask = 4;
    while (true) {
      rows = Cut::Rows(matmul.m, height);
      columns = Cut::Every(matmul.n, width);
      if (tasks == 1 || items() >= kItemsForTask * tasks) break;
      if (!needs_whole_rows && width > PanelColumns()) {
        width /= 2;
      } else if (height > kRowStep && items() % tasks != 0) {
        height /= 2;
      } else {
        break;
      }
    }
    tasks = static_cast<int>(std::min<int64_t>(tasks, items()));
  }

  int64_t items() const { return batch * rows.count * columns.count; }

  int64_t batch;
  int tasks;
  Cut rows = {};
  Cut columns = {};
};

class TiledMatMul final : public plugin::ClaimedKernel {
 public:
  TiledMatMul(const plugin::Context& context, const RunnelOffer& offer, Arithmetic arithmetic)
      : offer_(offer),
        matmul_(offer.convolution ? AsMatMul(*offer.convolution, groups_) : *offer.matmul),
        format_(arithmetic, matmul_.a.dtype, matmul_.b.dtype),
        chunks_(matmul_, format_, offer.b_is_constant),
        grid_(context, matmul_, chunks_.PanelsOf(0), offer.needs_whole_rows),
        in_place_(InPlaceStrides()) {
    int64_t scratchpad_bytes = 0;
    for (const int64_t chunk : {int64_t{0}, chunks_.count() - 1}) {
      for (const int64_t columns : {grid_.columns.size, grid_.columns.last()}) {
        tiles_.push_back(TileMatMul(chunks_.PanelsOf(chunk), columns,
                                    {grid_.rows.size, grid_.rows.last()}, in_place_));
        scratchpad_bytes = std::max(scratchpad_bytes, tiles_.back().scratchpad_bytes());
      }
    }
    const int64_t rows = PaddedRows(grid_.rows.largest());
    const int64_t tile_bytes = in_place_.sums ? 0 : rows * tiles_[0].row_stride() * sizeof(float);
    scratchpad_ = scratch_.Add(scratchpad_bytes);
    staged_ = scratch_.Add(in_place_.a_bytes ? 0 : rows * chunks_.PanelsOf(0).row_bytes());
    row_sums_ = scratch_.Add(rows * sizeof(int32_t));
    sums_ = scratch_.Add(tile_bytes);
    chunk_sums_ = scratch_.Add(chunks_.count() > 1 ? tile_bytes : 0);
    packed_ = scratch_.Add(offer.b_is_constant ? 0 : chunks_.PartBytes(grid_.columns.size));
    context.RequestScratch(grid_.tasks * scratch_.bytes());
    if (offer.b_is_constant) {
      context.RequestPacking("panels " + std::to_string(static_cast<int>(arithmetic)) + " in " +
                                 std::to_string(groups_.size),
                             chunks_.PackedBytes(groups_.size),
                             /*is_reversible=*/format_.bytes == format_.source_bytes);
    }
  }

  void Run(const plugin::Context& context) const override {
    const Operands operands = {context.DataOf<char>(matmul_.a), context.DataOf<char>(matmul_.b),
                               static_cast<char*>(context.output(0).data),
                               format_.is_integer()
                                   ? ZeroPoints(context, offer_, matmul_, groups_.size * matmul_.n)
                                   : ZeroPoints()};
    char* const scratch = context.scratch();
    WorkItems items(grid_.items(), grid_.tasks);
    ReportingMemory([&] {
      context.RunTasks(grid_.tasks, [&](int index) {
        char* const own = scratch + index * scratch_.bytes();
        Task task = {own, TileStream(own + scratchpad_)};
        items.Take(index, [&](int64_t item) {
          const RunnelBlock block = Multiply(operands, item, task);
          if (NeedsFinish(offer_)) {
            context.Finish(index, block);
          } else if (in_place_.sums == 0) {
            Store(block, operands.c);
          }
        });
      });
    });
  }

  void Pack(const plugin::Context& context, const void* b, void* packed) const override {
    chunks_.Pack(context, groups_.size, b, packed);
  }

  void Unpack(const void* packed, void* b) const override {
    chunks_.Unpack(groups_.size, packed, b);
  }

 private:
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
    PackedColumns b = {};
  };

  // Where nothing is converted or padded, oneDNN reads a and writes c where they lie, and so waits
  // for memory while it multiplies. A stride is 0 where it cannot.
  TileMatMul::Strides InPlaceStrides() const {
    // oneDNN's offsets within a tile have 32 bits.
    constexpr int64_t kLongestStride = 1 << 16;
    if (matmul_.m < kRowStep || chunks_.count() > 1 || format_.is_integer()) return {};
    const RunnelOperand& a = matmul_.a;
    const bool reads_a = format_.arithmetic == Arithmetic::kF32 && a.column_stride == 1 &&
                         a.row_stride >= matmul_.k && a.row_stride <= kLongestStride &&
                         (offer_.convolution == nullptr || IsPointwise(*offer_.convolution));
    const bool writes_c = offer_.result_dtype == RUNNEL_FLOAT && matmul_.n % kColumnStep == 0 &&
                          matmul_.c_row_stride >= matmul_.n &&
                          matmul_.c_row_stride <= kLongestStride;
    return {reads_a ? a.row_stride * format_.bytes : 0, writes_c ? matmul_.c_row_stride : 0};
  }

  // Returns the block's rows of a, as oneDNN is to read them.
  const char* RowsOf(const Operands& operands, int64_t index, int64_t chunk,
                     const RunnelBlock& block, bool are_staged, char* scratch) const {
    const char* const a = operands.a + BatchOffsets(matmul_, index).a * format_.source_bytes;
    if (in_place_.a_bytes != 0) return a + block.first_row * in_place_.a_bytes;
    char* const staged = scratch + staged_;
    if (are_staged) return staged;
    const Panels& panels = chunks_.PanelsOf(chunk);
    const int64_t depth = chunks_.FirstDepthOf(chunk);
    if (offer_.convolution != nullptr && !IsPointwise(*offer_.convolution)) {
      StagePatches(*offer_.convolution, panels, a, operands.zero_points.of_a(), block.first_row,
                   block.rows, depth, staged);
    } else {
      panels.Stage(Matrix::Of(a, matmul_.a, format_).From(block.first_row, depth), block.rows,
                   staged);
    }
    operands.zero_points.SumRows(panels, staged, block.rows,
                                 reinterpret_cast<int32_t*>(scratch + row_sums_));
    return staged;
  }

  // Returns the item's sums.
  RunnelBlock Multiply(const Operands& operands, int64_t item, Task& task) const {
    const int64_t column_part = item % grid_.columns.count;
    const int64_t row_part = item / grid_.columns.count % grid_.rows.count;
    const int64_t index = item / grid_.columns.count / grid_.rows.count;
    const int64_t group = offer_.convolution ? index : 0;
    const int64_t column = column_part * grid_.columns.size;
    const bool is_last = grid_.columns.IsLast(column_part);
    RunnelBlock block = {.struct_size = sizeof(RunnelBlock),
                         .matmul = index - group,
                         .first_row = row_part * grid_.rows.size,
                         .rows = grid_.rows.SizeOf(row_part),
                         .first_column = group * matmul_.n + column,
                         .columns = grid_.columns.SizeOf(column_part),
                         .values = nullptr,
                         .row_stride = tiles_[is_last].row_stride()};
    char* const total = in_place_.sums ? CornerOf(block, operands.c) : task.scratch + sums_;
    const auto holds = [&](int64_t& held, int64_t wanted) {
      return std::exchange(held, wanted) == wanted && chunks_.count() == 1;
    };
    for (int64_t chunk = 0; chunk < chunks_.count(); ++chunk) {
      const char* const a = RowsOf(operands, index, chunk, block,
                                   holds(task.staged, item / grid_.columns.count), task.scratch);
      if (offer_.b_is_constant) {
        task.b = chunks_.Find(operands.b, group, chunk, column);
      } else if (!holds(task.packed, index * grid_.columns.count + column_part)) {
        task.b = chunks_.PackPart(operands.b, index, chunk, column, block.columns,
                                  task.scratch + packed_);
      }
      char* const sums = chunk == 0 ? total : task.scratch + chunk_sums_;
      tiles_[2 * (chunk + 1 == chunks_.count()) + is_last].Run(task.stream, block.rows, a,
                                                               task.b.panels, sums);
      block.values = sums;
      operands.zero_points.Apply(reinterpret_cast<const int32_t*>(task.scratch + row_sums_),
                                 task.b.sums, block);
      const auto accumulate = format_.is_integer() ? Accumulate<uint32_t> : Accumulate<float>;
      if (chunk > 0) accumulate(sums, block.rows * block.row_stride, total);
    }
    block.values = total;
    return block;
  }

  // In a result whose elements are of the sums' type.
  char* CornerOf(const RunnelBlock& block, char* result) const {
    const int64_t row =
        BatchOffsets(matmul_, block.matmul).c + block.first_row * matmul_.c_row_stride;
    return result + (row + block.first_column) * sizeof(float);
  }

  void Store(const RunnelBlock& block, char* result) const {
    char* const corner = CornerOf(block, result);
    for (int64_t i = 0; i < block.rows; ++i) {
      std::memcpy(corner + i * matmul_.c_row_stride * sizeof(float),
                  static_cast<const char*>(block.values) + i * block.row_stride * sizeof(float),
                  block.columns * sizeof(float));
    }
  }

  const RunnelOffer& offer_;
  // A matmul has one.
  RunnelBatchAxis groups_ = {1, 0, 0, 0};
  RunnelMatMul matmul_;
  Format format_;
  Chunks chunks_;
  Grid grid_;
  TileMatMul::Strides in_place_;
  // For a whole chunk and for the last: a whole tile's columns, and the last's.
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
