#include "runnel/plugins/onednn/tiles.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string_view>

namespace runnel::onednn {

struct TilePrimitive {
  int64_t rows;
  dnnl::matmul matmul;
  // Of a, b, c and the scratchpad.
  std::array<Layout, 4> layouts;
};

namespace {

struct TileShape {
  auto operator<=>(const TileShape&) const = default;

  // Of a factor, which tells its type.
  int64_t element_bytes;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t a_row_bytes;
  int64_t c_row_stride;
};

// One call takes the multiple of kRowStep, and another at least the rest. Either may be 0.
std::array<int64_t, 2> PiecesOf(int64_t rows) {
  const int64_t rest = rows % kRowStep;
  return {rows - rest, RoundUp(rest, rest <= 2 ? 1 : rest <= 8 ? 2 : 4)};
}

// There is a batch of one, because for small matrices oneDNN would otherwise turn to code that
// cannot read panels.
std::shared_ptr<const TilePrimitive> Compile(const TileShape& shape) {
  struct Types {
    DataType a, b, c;
    Tag narrow_panels, wide_panels;
  };
  using enum DataType;
  const Types types =
      shape.element_bytes == 4   ? Types{f32, f32, f32, Tag::aCB16b32c, Tag::aCB16b64c}
      : shape.element_bytes == 2 ? Types{bf16, bf16, f32, Tag::aCB16b32c2b, Tag::aCB16b64c2b}
                                 : Types{u8, s8, s32, Tag::aCB16b32c4b, Tag::aCB16b64c4b};
  BeginPrimitives(1);
  const int64_t stride = shape.a_row_bytes / shape.element_bytes;
  const Layout a({1, shape.rows, shape.depth}, types.a, Dims{shape.rows * stride, stride, 1});
  const Layout b({1, shape.depth, shape.columns}, types.b,
                 PanelColumns() == 32 ? types.narrow_panels : types.wide_panels);
  const Layout c({1, shape.rows, shape.columns}, types.c,
                 Dims{shape.rows * shape.c_row_stride, shape.c_row_stride, 1});
  const dnnl::matmul::primitive_desc description(Engine(), a, b, c, Attributes(),
                                                 /*allow_empty=*/true);
  const std::string_view name = description ? description.impl_info_str() : "";
  if (!name.starts_with("brg")) throw plugin::Decline("oneDNN has no optimized code for this case");
  if (types.c == s32 && (name.ends_with(":avx512_core") || name.ends_with(":avx2")))
    throw plugin::Decline("oneDNN's sums could saturate");
  return std::make_shared<TilePrimitive>(shape.rows, dnnl::matmul(description),
                                         std::array{a, b, c, description.scratchpad_desc()});
}

// oneDNN has a cache too, but a hit in that first describes the primitive anew.
std::shared_ptr<const TilePrimitive> PrimitiveFor(const TileShape& shape) {
  // A model needs a few dozen. Plans keep those that they use.
  constexpr size_t kCapacity = 512;
  static std::mutex mutex;
  static auto* const kCache = new std::map<TileShape, std::shared_ptr<const TilePrimitive>>;
  {
    const std::scoped_lock lock(mutex);
    if (const auto found = kCache->find(shape); found != kCache->end()) return found->second;
  }
  auto primitive = ReportingMemory([&] { return Compile(shape); });
  const std::scoped_lock lock(mutex);
  if (kCache->size() == kCapacity) kCache->clear();
  return kCache->emplace(shape, std::move(primitive)).first->second;
}

}  // namespace

int64_t PaddedRows(int64_t rows) { return std::max(rows, PiecesOf(rows)[1]); }

void TileStream::Execute(const TilePrimitive& primitive, const char* a, const char* b, char* c) {
  constexpr std::array kRoles = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
  const std::array data = {const_cast<char*>(a), const_cast<char*>(b), c, scratchpad_};
  auto binding = std::ranges::find(bindings_, &primitive, &Binding::primitive);
  const bool is_new = binding == bindings_.end();
  if (is_new) binding = bindings_.insert(binding, {&primitive, {}});
  std::array<dnnl_exec_arg_t, kRoles.size()> arguments;
  for (size_t i = 0; i < kRoles.size(); ++i) {
    dnnl::memory& memory = binding->memories[i];
    if (is_new) {
      memory = dnnl::memory(primitive.layouts[i], Engine(), data[i]);
    } else {
      memory.set_data_handle(data[i]);
    }
    arguments[i] = {kRoles[i], memory.get()};
  }
  dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.matmul.get(), stream_.get(),
                                                 arguments.size(), arguments.data()),
                          "could not run a matmul");
}

TileMatMul::TileMatMul(const Panels& panels, int64_t columns,
                       std::initializer_list<int64_t> row_counts, Strides strides)
    : strides_(strides) {
  const int64_t padded = RoundUp(columns, kColumnStep);
  if (strides_.a_bytes == 0) strides_.a_bytes = panels.row_bytes();
  if (strides_.sums == 0) strides_.sums = padded;
  for (const int64_t count : row_counts) {
    for (const int64_t rows : PiecesOf(count)) {
      if (rows == 0 || Find(rows) != nullptr) continue;
      primitives_.push_back(PrimitiveFor({panels.format().bytes, rows, padded,
                                          panels.staged_depth(), strides_.a_bytes, strides_.sums}));
      scratchpad_bytes_ =
          std::max<int64_t>(scratchpad_bytes_, primitives_.back()->layouts.back().get_size());
    }
  }
}

const TilePrimitive* TileMatMul::Find(int64_t rows) const {
  const auto found = std::ranges::find(primitives_, rows, &TilePrimitive::rows);
  return found == primitives_.end() ? nullptr : found->get();
}

void TileMatMul::Run(TileStream& stream, int64_t rows, const char* a, const char* packed,
                     char* sums) const {
  const auto [most, rest] = PiecesOf(rows);
  if (most > 0) stream.Execute(*Find(most), a, packed, sums);
  if (rest == 0) return;
  // It overlaps the other call where it can, and so stays within the rows.
  const int64_t first = std::max<int64_t>(rows - rest, 0);
  stream.Execute(*Find(rest), a + first * strides_.a_bytes, packed,
                 sums + first * strides_.sums * sizeof(float));
}

}  // namespace runnel::onednn
