// Gathers from several tables straight into the rows that join them.

#include "runnel/kernels/fused/lookups.h"

#include <atomic>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {

std::string LookupsParams::ToString() const {
  std::string text = absl::StrCat(rows, " rows of");
  for (const Part& part : joined) {
    absl::StrAppend(&text, " in", part.input);
    if (part.picks)
      absl::StrAppend(&text, "[in", part.picks->input, "+", part.picks->offset,
                      part.picks->wraps ? " wrapped]" : "]");
  }
  return text;
}

namespace {

using Picks = LookupsParams::Picks;

const Picks* OrNull(const std::optional<Picks>& picks) { return picks ? &*picks : nullptr; }

// A part with the inputs of one run.
struct Source {
  int64_t IndexAt(const Picks& picks, int64_t row, int64_t column) const {
    const int64_t index =
        indices[picks.offset + row * picks.row_stride + column * picks.column_stride];
    return index < 0 && picks.wraps ? index + picks.limit : index;
  }

  const char* data;
  Indices indices;
};

// Calls `visit` on the slices of a row in order. False if it met an index that is out of range.
template <typename Visit>
bool ForEachSlice(const LookupsParams& params, const Source* source, int64_t row,
                  const Visit& visit) {
  for (const auto& [input, bytes, gather] : params.joined) {
    const Picks* const picks = OrNull(gather);
    if (!picks) visit(source->data + row * bytes, bytes);
    for (int64_t column = 0; picks && column < picks->columns; ++column) {
      const int64_t index = source->IndexAt(*picks, row, column);
      if (index < 0 || index >= picks->limit) return false;
      visit(source->data + index * bytes, bytes);
    }
    ++source;
  }
  return true;
}

// The error that the first gather to fail would have given.
Status CheckIndices(const LookupsParams& params, const Source* source) {
  for (const auto& [input, bytes, gather] : params.joined) {
    const Picks* const picks = OrNull(gather);
    for (int64_t i = 0; picks && i < params.rows * picks->columns; ++i) {
      const int64_t index = source->IndexAt(*picks, i / picks->columns, i % picks->columns);
      if (index < 0 || index >= picks->limit)
        return InvalidArgument("in '", picks->name, "', indices[", i, "] = ", index,
                               " is not in [0, ", picks->limit, ")");
    }
    ++source;
  }
  return OkStatus();
}

// The processor follows a longer slice by itself.
void Prefetch(const char* slice, int64_t bytes) {
  constexpr int64_t kLineBytes = 64;
  for (int64_t at = 0; at < std::min(bytes, 4 * kLineBytes); at += kLineBytes)
    __builtin_prefetch(slice + at);
}

Status LookUp(const KernelContext& ctx, const LookupsParams& params) {
  auto* const sources = static_cast<Source*>(ctx.scratch());
  for (Source* source = sources; const LookupsParams::Part& part : params.joined) {
    const Tensor& data = ctx.input(part.input);
    new (source++) Source{static_cast<const char*>(data.data()),
                          Indices(part.picks ? ctx.input(part.picks->input) : data)};
  }
  const int64_t row_size = ctx.output(0).num_elements() / params.rows;
  const int64_t row_bytes = row_size * SizeOf(ctx.output(0).dtype());
  std::atomic<bool> failed = false;
  ctx.ParallelFor(params.rows, row_size, [&](int64_t begin, int64_t end) {
    char* to = static_cast<char*>(ctx.output_data(0)) + begin * row_bytes;
    const auto copy = [&](const char* slice, int64_t bytes) {
      std::memcpy(to, slice, bytes);
      to += bytes;
    };
    for (int64_t row = begin; row < end; ++row) {
      if (row + 1 < end) ForEachSlice(params, sources, row + 1, Prefetch);
      if (!ForEachSlice(params, sources, row, copy)) return failed.store(true);
    }
  });
  return failed ? CheckIndices(params, sources) : OkStatus();
}

RUNNEL_KERNEL("_Lookups", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const LookupsParams* params = ParamsOf<LookupsParams>(ctx.call().node);
  ctx.RequestScratch(std::ssize(params->joined) * int64_t{sizeof(Source)});
  return [params](KernelContext& run) { return LookUp(run, *params); };
});

}  // namespace
}  // namespace runnel::fused
