#include "runnel/plugins/onednn/chunks.h"

namespace runnel::onednn {
namespace {

Cut CutDepth(int64_t depth, const Format& format, bool b_is_constant) {
  const int64_t bytes = format.terms * format.bytes;
  // With chunks, a is staged anew for each tile. Without, what is staged outgrows the cache.
  const int64_t most_bytes = b_is_constant ? 20 << 10 : 4 << 10;
  constexpr int64_t kChunkBytes = 2 << 10;
  return Cut::Every(depth, depth * bytes <= most_bytes ? depth : kChunkBytes / bytes / 64 * 64);
}

// In a packed chunk of `all` columns.
PackedColumns ColumnsAt(const Panels& panels, const char* chunk, int64_t all, int64_t column) {
  const auto* const sums = reinterpret_cast<const int32_t*>(chunk + panels.PackedBytes(all));
  return {chunk + panels.PackedBytes(column),
          panels.format().is_integer() ? sums + column : nullptr};
}

void PackColumns(const Panels& panels, const Matrix& b, int64_t count, const PackedColumns& into) {
  panels.Pack(b, count, const_cast<char*>(into.panels));
  if (into.sums != nullptr) panels.SumColumns(into.panels, count, const_cast<int32_t*>(into.sums));
}

}  // namespace

Chunks::Chunks(const RunnelMatMul& matmul, const Format& format, bool b_is_constant)
    : matmul_(matmul),
      cut_(CutDepth(matmul.k, format, b_is_constant)),
      panels_{Panels(format, cut_.size), Panels(format, cut_.last())},
      matrix_bytes_((cut_.count - 1) * ChunkBytes(panels_[0], matmul.n) +
                    ChunkBytes(panels_[1], matmul.n)) {}

int64_t Chunks::ChunkBytes(const Panels& panels, int64_t columns) {
  const int64_t sums = panels.format().is_integer() ? RoundUp(columns, PanelColumns()) : 0;
  return panels.PackedBytes(columns) + sums * sizeof(int32_t);
}

Matrix Chunks::ChunkOf(const void* b, int64_t matrix, int64_t chunk) const {
  const Format& format = panels_[0].format();
  const int64_t offset = BatchOffsets(matmul_, matrix).b * format.source_bytes;
  return Matrix::Of(static_cast<const char*>(b) + offset, matmul_.b, format)
      .From(FirstDepthOf(chunk), 0);
}

PackedColumns Chunks::Find(const char* packed, int64_t matrix, int64_t chunk,
                           int64_t column) const {
  const int64_t offset = matrix * matrix_bytes_ + chunk * ChunkBytes(panels_[0], matmul_.n);
  return ColumnsAt(PanelsOf(chunk), packed + offset, matmul_.n, column);
}

PackedColumns Chunks::PackPart(const void* b, int64_t matrix, int64_t chunk, int64_t column,
                               int64_t count, char* packed) const {
  const PackedColumns part = ColumnsAt(PanelsOf(chunk), packed, count, 0);
  PackColumns(PanelsOf(chunk), ChunkOf(b, matrix, chunk).From(0, column), count, part);
  return part;
}

void Chunks::Pack(const plugin::Context& context, int64_t matrices, const void* b,
                  void* packed) const {
  const Cut columns = Cut::Every(matmul_.n, 256);
  const int64_t parts = matrices * count() * columns.count;
  const int tasks = static_cast<int>(std::min<int64_t>(context.thread_limit(), parts));
  WorkItems items(parts, tasks);
  context.RunTasks(tasks, [&](int task) {
    items.Take(task, [&](int64_t item) {
      const int64_t part = item % columns.count;
      const int64_t chunk = item / columns.count % count();
      const int64_t matrix = item / columns.count / count();
      PackColumns(PanelsOf(chunk), ChunkOf(b, matrix, chunk).From(0, part * columns.size),
                  columns.SizeOf(part),
                  Find(static_cast<char*>(packed), matrix, chunk, part * columns.size));
    });
  });
}

void Chunks::Unpack(int64_t matrices, const void* packed, void* b) const {
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    for (int64_t chunk = 0; chunk < count(); ++chunk) {
      PanelsOf(chunk).Unpack(Find(static_cast<const char*>(packed), matrix, chunk, 0).panels,
                             matmul_.n, ChunkOf(b, matrix, chunk));
    }
  }
}

}  // namespace runnel::onednn
