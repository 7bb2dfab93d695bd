#include "runnel/kernels/fused/fused_loop_runner.h"

#include <algorithm>
#include <cmath>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/simd/fused_rows.h"

namespace runnel::fused {
namespace {

using Action = FusedLoop::Action;

// The tiles that are in use at once should fit in this much of a first-level cache of 32 KiB.
constexpr int64_t kCacheBytes = 20 << 10;

// Calls `visit` on each value that the step reads or writes, and says which it writes.
template <typename Visit>
void ForEachValue(FusedLoopStep& step, const Visit& visit) {
  for (simd::Link& link : step.links) {
    if (link.has_operand()) visit(link.operand, link.op == simd::Link::kStore);
  }
  for (int i = 0; i < step.num_operands; ++i) visit(step.operands[i], false);
  if (step.links.empty()) visit(step.result, true);
}

}  // namespace

FusedLoopRunner::FusedLoopRunner(const FusedLoop& fused_loop)
    : fused_loop_(fused_loop),
      steps_(StepsOf(fused_loop)),
      needs_whole_rows_(fused_loop.NeedsWholeRows()) {
  locations_.reserve(fused_loop.values.size());
  for (const FusedLoop::Value& value : fused_loop.values) {
    Location location = {.per_row = value.per_row, .element_bytes = SizeOf(value.dtype)};
    if (value.is_in_place) {
      location.kind = Location::kInPlaceOperand;
    } else if (value.input >= 0) {
      location.kind = Location::kInput;
      location.index = value.input;
      location.offset_bytes = value.access.offset * location.element_bytes;
      RUNNEL_DCHECK(!value.access.rows.empty());
      location.row_bytes = value.access.rows[0].stride * location.element_bytes;
      if (value.access.rows.size() > 1) location.access = &value.access;
    } else if (value.output >= 0) {
      location.kind = Location::kOutput;
      location.index = value.output;
      location.row_bytes = (value.per_row ? 1 : fused_loop.columns) * location.element_bytes;
    }
    locations_.push_back(location);
  }
  for (const Step& step : steps_) {
    if (step.action == Action::kSumEachColumn || step.action == Action::kSumAll) {
      locations_[step.result].kind = Location::kSums;
      locations_[step.result].index = num_sums_;
      num_sums_ += step.action == Action::kSumAll ? 1 : fused_loop.columns;
    }
    cost_ += step.action == Action::kSoftmax ? simd::kFunctionCost
             : step.entry != nullptr         ? step.entry->cost
                                             : 1;
  }
  AssignRegisters();
  ShareLocations();
}

// Linear scan: a register is free again after the last time that it is read. The same step may
// write to it only if that is an elementwise loop or a chain, and its result is laid out as the
// operand is. The fewer the registers, the larger the tiles.
void FusedLoopRunner::AssignRegisters() {
  std::vector<int> reads_left(locations_.size());
  for (Step& step : steps_)
    ForEachValue(step, [&](int value, bool writes) { reads_left[value] += writes ? 0 : 1; });
  std::vector<int64_t> unused;
  std::vector<int64_t> unused_afterwards;
  int64_t widest = 1;
  for (Step& step : steps_) {
    const Location result =
        step.links.empty() ? locations_[step.result] : Location{.element_bytes = sizeof(float)};
    ForEachValue(step, [&](int value, bool writes) {
      Location& location = locations_[value];
      if (location.kind != Location::kRegister) return;
      if (writes) {
        if (unused.empty()) unused.push_back(registers_++);
        location.index = unused.back();
        unused.pop_back();
        widest = std::max(widest, location.element_bytes);
      } else if (--reads_left[value] == 0) {
        const bool is_alike = step.action == Action::kLoop && location.per_row == result.per_row &&
                              location.element_bytes == result.element_bytes;
        (is_alike ? unused : unused_afterwards).push_back(location.index);
      }
    });
    unused.insert(unused.end(), unused_afterwards.begin(), unused_afterwards.end());
    unused_afterwards.clear();
  }
  // The registers share the cache with two more tiles, for an input and an output. A tile is whole
  // cache lines of any type, and never so small that the calls outweigh the work.
  tile_elements_ = std::max<int64_t>(
      kCacheBytes / (registers_ + 2) / std::max<int64_t>(widest, 4) / 64 * 64, 256);
  if (needs_whole_rows_) tile_elements_ = std::max(tile_elements_, fused_loop_.columns);
  // Short rows go through a softmax four at a time.
  const int64_t together = 4 * fused_loop_.columns;
  if (together * int64_t{sizeof(float)} <= kCacheBytes / 2 &&
      std::ranges::count(steps_, Action::kSoftmax, &Step::action) > 0)
    tile_elements_ = std::max<int64_t>(tile_elements_ / together, 1) * together;
  register_bytes_ = RoundUp(
      std::min(tile_elements_, fused_loop_.rows * fused_loop_.columns) * widest, kAlignment);
}

// Each location is worked out for each tile. So only those stay that a step refers to, and values
// that lie alike in one register have one between them.
void FusedLoopRunner::ShareLocations() {
  std::vector<Location> shared;
  std::vector<int> indices(locations_.size(), -1);
  std::vector<int> latest_in_register(registers_, -1);
  const auto share = [&](Location location) {
    if (location.kind == Location::kRegister) {
      int& latest = latest_in_register[location.index];
      if (latest >= 0 && shared[latest].per_row == location.per_row &&
          shared[latest].element_bytes == location.element_bytes)
        return latest;
      latest = static_cast<int>(shared.size());
      location.offset_bytes = location.index * register_bytes_;
    }
    shared.push_back(location);
    return static_cast<int>(shared.size()) - 1;
  };
  for (Step& step : steps_) {
    ForEachValue(step, [&](int& value, bool /*writes*/) {
      if (indices[value] < 0) indices[value] = share(locations_[value]);
      value = indices[value];
    });
  }
  locations_ = std::move(shared);
}

// The registers, then each location's tile, and then where each begins.
int64_t FusedLoopRunner::workspace_bytes() const {
  return registers_ * register_bytes_ +
         RoundUp(std::ssize(locations_) * int64_t{sizeof(Tile) + sizeof(char*)}, kAlignment);
}

simd::Tile* FusedLoopRunner::TilesIn(void* workspace) const {
  return reinterpret_cast<Tile*>(static_cast<char*>(workspace) + registers_ * register_bytes_);
}

char** FusedLoopRunner::BasesIn(void* workspace) const {
  return reinterpret_cast<char**>(TilesIn(workspace) + locations_.size());
}

void FusedLoopRunner::Begin(const KernelContext& ctx, void* workspace, int first_input) const {
  const Tensor* const slots = ctx.call().slots;
  const std::span<const int> inputs = ctx.call().input_slots.subspan(first_input);
  char** base = BasesIn(workspace);
  for (const Location& location : locations_) {
    const void* const start =
        location.kind == Location::kInput    ? slots[inputs[location.index]].data()
        : location.kind == Location::kOutput ? ctx.output_data(static_cast<int>(location.index))
                                             : workspace;
    *base++ = static_cast<char*>(const_cast<void*>(start)) + location.offset_bytes;
  }
}

// Finds the tiles that begin at `row`. Returns for how many rows they hold: the rows of an input
// with several axes are evenly spaced only to the end of the innermost.
int64_t FusedLoopRunner::Locate(const Region& region, int64_t row, IndexRange columns,
                                void* workspace) const {
  int64_t rows = region.rows.end - row;
  Tile* next = TilesIn(workspace);
  char* const* bases = BasesIn(workspace);
  for (const Location& location : locations_) {
    Tile& tile = *next++;
    char* const base = *bases++;
    const int64_t along = location.per_row ? 0 : columns.begin * location.element_bytes;
    if (location.kind == Location::kInput || location.kind == Location::kOutput) {
      if (location.access == nullptr) {
        tile = {base + row * location.row_bytes + along, location.row_bytes};
        continue;
      }
      const std::vector<RowAxis>& axes = location.access->rows;
      tile = {base + along, location.row_bytes};
      rows = std::min(rows, axes[0].size - row % axes[0].size);
      for (int64_t axis = 0, rest = row; rest > 0; rest /= axes[axis++].size)
        tile.data += rest % axes[axis].size * axes[axis].stride * location.element_bytes;
    } else if (location.kind == Location::kRegister) {
      tile = {base, (location.per_row ? 1 : columns.size()) * location.element_bytes};
    } else if (location.kind == Location::kInPlaceOperand) {
      tile.row_bytes = region.in_place_stride * location.element_bytes;
      tile.data = static_cast<char*>(region.in_place_operand) +
                  (row - region.rows.begin) * tile.row_bytes + along -
                  region.columns.begin * location.element_bytes;
    } else {
      tile.data = reinterpret_cast<char*>(region.sums + location.index +
                                          (location.per_row ? 0 : columns.begin));
    }
  }
  return rows;
}

void FusedLoopRunner::RunLoop(const Step& step, const Tile* tiles, int64_t rows,
                              int64_t columns) const {
  if (!step.links.empty()) return chains_.run(step.links.data(), tiles, rows, columns);
  const Location& result = locations_[step.result];
  const Tile& to = tiles[step.result];
  const int64_t count = result.per_row ? 1 : columns;
  simd::BlockArgs block = {.row = {.output = to.data, .count = count, .alpha = step.alpha},
                           .rows = rows,
                           .output_stride = to.row_bytes};
  // If no operand has gaps between its rows, the tile is one long row.
  bool is_flat = to.row_bytes == count * result.element_bytes;
  for (int i = 0; i < step.num_operands; ++i) {
    const Location& operand = locations_[step.operands[i]];
    const Tile& tile = tiles[step.operands[i]];
    block.row.inputs[i] = tile.data;
    block.row.repeats[i] = operand.per_row && (count > 1 || tile.row_bytes == 0);
    block.input_strides[i] = tile.row_bytes;
    is_flat &= tile.row_bytes == (block.row.repeats[i] ? 0 : count * operand.element_bytes);
  }
  if (rows > 1 && !is_flat) return simd::ApplyToBlock(*step.entry, block);
  block.row.count *= rows;
  step.entry->loop(block.row);
}

void FusedLoopRunner::RunStep(const Step& step, const Tile* tiles, int64_t rows,
                              int64_t columns) const {
  const Location& result = locations_[step.result];
  const Tile& to = tiles[step.result];
  const Tile& from = tiles[step.operands[0]];
  const auto floats = [](const Tile& tile, int64_t row) {
    return reinterpret_cast<float*>(tile.data + row * tile.row_bytes);
  };
  switch (step.action) {
    case Action::kLoop:
      return RunLoop(step, tiles, rows, columns);
    case Action::kCast: {
      const Location& operand = locations_[step.operands[0]];
      const int64_t count = result.per_row ? 1 : columns;
      const bool repeats = operand.per_row && !result.per_row;
      if (!repeats && from.row_bytes == count * operand.element_bytes &&
          to.row_bytes == count * result.element_bytes)
        return step.convert(from.data, to.data, rows * count);
      for (int64_t i = 0; i < rows; ++i) {
        if (repeats) {
          simd::Repeat(floats(from, i), result.element_bytes, floats(to, i), count);
        } else {
          step.convert(floats(from, i), floats(to, i), count);
        }
      }
      return;
    }
    case Action::kSoftmax:
      simd::GetFusedRows<float>().softmax_rows({floats(from, 0), from.row_bytes / 4, rows, columns},
                                               floats(to, 0), to.row_bytes / 4);
      for (int64_t i = 0; i < rows && step.num_operands == 2; ++i) {
        if (std::isnan(*floats(to, i)))
          std::fill_n(floats(to, i), columns, *floats(tiles[step.operands[1]], i));
      }
      return;
    case Action::kFoldEachRow:
      for (int64_t i = 0; i < rows; ++i) {
        float total = step.alpha;
        step.entry->fold(floats(from, i), columns, &total);
        *floats(to, i) = total / static_cast<float>(step.divisor);
      }
      return;
    case Action::kSumEachColumn:
      return simd::GetFusedRows<float>().add_rows_to_doubles(
          {floats(from, 0), from.row_bytes / 4, rows, columns}, reinterpret_cast<double*>(to.data));
    case Action::kSumAll: {
      const bool is_flat = from.row_bytes == columns * 4;
      for (int64_t i = 0; i < (is_flat ? 1 : rows); ++i) {
        float total = 0;
        step.entry->fold(floats(from, i), is_flat ? rows * columns : columns, &total);
        *reinterpret_cast<double*>(to.data) += total;
      }
    }
  }
}

void FusedLoopRunner::Run(const Region& region, void* workspace) const {
  const Tile* const tiles = TilesIn(workspace);
  const int64_t width = std::min(region.columns.size(), tile_elements_);
  if (width == 0) return;
  RUNNEL_DCHECK(region.rows.end <= fused_loop_.rows && region.columns.end <= fused_loop_.columns);
  RUNNEL_DCHECK(!needs_whole_rows_ || width == fused_loop_.columns);
  const int64_t height = tile_elements_ / width;
  for (int64_t row = region.rows.begin, rows = 0; row < region.rows.end; row += rows) {
    for (int64_t column = region.columns.begin; column < region.columns.end; column += width) {
      const IndexRange columns = {column, std::min(column + width, region.columns.end)};
      rows = std::min(height, Locate(region, row, columns, workspace));
      for (const Step& step : steps_) RunStep(step, tiles, rows, columns.size());
    }
  }
}

void FusedLoopRunner::StoreSums(const KernelContext& ctx, const double* sums) const {
  const double* sum = sums;
  for (const FusedLoop::Instruction& each : fused_loop_.instructions) {
    if (each.action != Action::kSumEachColumn && each.action != Action::kSumAll) continue;
    for (float& result : ctx.output<float>(fused_loop_.values[each.result].output))
      result = static_cast<float>(*sum++ / static_cast<double>(each.divisor));
  }
}

}  // namespace runnel::fused
