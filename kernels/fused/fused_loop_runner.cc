#include "runnel/kernels/fused/fused_loop_runner.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/simd/fused_rows.h"

namespace runnel::fused {
namespace {

using Action = FusedLoop::Action;

// The tiles that are in use at once should fit in this much of a first-level cache of 32 KiB.
constexpr int64_t kCacheBytes = 20 << 10;

float NeutralOf(std::string_view loop) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return loop == "Maximum" ? -kInfinity : loop == "Minimum" ? kInfinity : loop == "Mul" ? 1 : 0;
}

}  // namespace

// A value within the tile at hand.
struct FusedLoopRunner::Place {
  char* base;
  char* data;
  int64_t row_bytes;
};

FusedLoopRunner::FusedLoopRunner(const FusedLoop& fused_loop)
    : fused_loop_(fused_loop), needs_whole_rows_(fused_loop.NeedsWholeRows()) {
  for (const FusedLoop::Value& value : fused_loop.values) {
    Location location = {.per_row = value.per_row, .element_bytes = SizeOf(value.dtype)};
    if (value.is_in_place) {
      location.kind = Location::kInPlaceOperand;
    } else if (value.input >= 0) {
      location.kind = Location::kInput;
      RUNNEL_DCHECK(!value.access.rows.empty());
      location.row_bytes = value.access.rows[0].stride * location.element_bytes;
      if (value.access.rows.size() > 1) location.access = &value.access;
    } else if (value.output >= 0) {
      location.kind = Location::kOutput;
      location.row_bytes = (value.per_row ? 1 : fused_loop.columns) * location.element_bytes;
    }
    locations_.push_back(location);
  }
  for (const FusedLoop::Instruction& each : fused_loop.instructions) {
    RUNNEL_DCHECK(!each.operands.empty() && std::ssize(each.operands) <= simd::kMaxOperands);
    Step step = {.action = each.action,
                 .num_operands = static_cast<int>(each.operands.size()),
                 .result = each.result,
                 .alpha = each.alpha,
                 .divisor = each.divisor};
    std::ranges::copy(each.operands, step.operands.begin());
    const DType dtype = fused_loop.values[each.operands.back()].dtype;
    if (each.action == Action::kCast)
      step.convert = FindConverter(dtype, fused_loop.values[each.result].dtype);
    if (!each.loop.empty())
      step.entry =
          simd::FindLoop(each.loop, each.loop == "SelectV2" ? simd::CarrierOf(dtype) : dtype);
    RUNNEL_DCHECK(each.action != Action::kLoop || step.entry != nullptr);
    // Softmax and the reductions are for floats only.
    RUNNEL_DCHECK(each.action == Action::kLoop || each.action == Action::kCast ||
                  dtype == DType::kFloat);
    if (each.action == Action::kFoldEachRow) step.alpha = NeutralOf(each.loop);
    if (each.action == Action::kSumEachColumn || each.action == Action::kSumAll) {
      locations_[each.result].kind = Location::kSums;
      locations_[each.result].index = num_sums_;
      num_sums_ += each.action == Action::kSumAll ? 1 : fused_loop.columns;
    }
    cost_ += each.action == Action::kSoftmax ? simd::kFunctionCost
             : step.entry != nullptr         ? step.entry->cost
                                             : 1;
    steps_.push_back(step);
  }
  AssignRegisters();
}

// Linear scan: a register is free again after the last step that reads it. That step may itself
// write to it only if it is an elementwise loop whose result is laid out as the operand is. The
// fewer the registers, the larger the tiles.
void FusedLoopRunner::AssignRegisters() {
  std::vector<const Step*> last_use(locations_.size());
  for (const Step& step : steps_) {
    for (const int operand : std::span(step.operands).first(step.num_operands))
      last_use[operand] = &step;
  }
  std::vector<int64_t> unused;
  int64_t widest = 1;
  for (const Step& step : steps_) {
    Location& result = locations_[step.result];
    const auto release = [&](bool may_overwrite) {
      for (const int operand : std::span(step.operands).first(step.num_operands)) {
        const Location& read = locations_[operand];
        const bool is_alike = step.action == Action::kLoop && read.per_row == result.per_row &&
                              read.element_bytes == result.element_bytes;
        if (read.kind != Location::kRegister || last_use[operand] != &step ||
            is_alike != may_overwrite)
          continue;
        unused.push_back(read.index);
        last_use[operand] = nullptr;
      }
    };
    release(/*may_overwrite=*/true);
    if (result.kind == Location::kRegister) {
      if (unused.empty()) unused.push_back(registers_++);
      result.index = unused.back();
      unused.pop_back();
      widest = std::max(widest, result.element_bytes);
    }
    release(/*may_overwrite=*/false);
  }
  // The registers share the cache with two more tiles, for an input and an output. A tile is whole
  // cache lines of any type, and never so small that the calls outweigh the work.
  tile_elements_ = std::max<int64_t>(
      kCacheBytes / (registers_ + 2) / std::max<int64_t>(widest, 4) / 64 * 64, 256);
  if (needs_whole_rows_) tile_elements_ = std::max(tile_elements_, fused_loop_.columns);
  register_bytes_ = RoundUp(
      std::min(tile_elements_, fused_loop_.rows * fused_loop_.columns) * widest, kAlignment);
}

// The registers, and then a Place for each value.
int64_t FusedLoopRunner::workspace_bytes() const {
  return registers_ * register_bytes_ +
         RoundUp(std::ssize(locations_) * int64_t{sizeof(Place)}, kAlignment);
}

void FusedLoopRunner::Begin(const KernelContext& ctx, void* workspace, int first_input) const {
  char* const registers = static_cast<char*>(workspace);
  auto* const places = reinterpret_cast<Place*>(registers + registers_ * register_bytes_);
  for (size_t i = 0; i < locations_.size(); ++i) {
    const Location& location = locations_[i];
    const FusedLoop::Value& value = fused_loop_.values[i];
    if (location.kind == Location::kRegister) {
      places[i].base = registers + location.index * register_bytes_;
    } else if (location.kind == Location::kInput) {
      places[i].base =
          static_cast<char*>(const_cast<void*>(ctx.input(first_input + value.input).data())) +
          value.access.offset * location.element_bytes;
    } else if (location.kind == Location::kOutput) {
      places[i].base = static_cast<char*>(ctx.output_data(value.output));
    }
  }
}

// Points the places at the tile that begins at `row`. Returns for how many rows they hold: the rows
// of an input with several axes are evenly spaced only to the end of the innermost.
int64_t FusedLoopRunner::Locate(const Region& region, int64_t row, IndexRange columns,
                                Place* places) const {
  int64_t rows = region.rows.end - row;
  for (const Location& location : locations_) {
    Place& place = *places++;
    const int64_t along = location.per_row ? 0 : columns.begin * location.element_bytes;
    if (location.kind == Location::kRegister) {
      place.data = place.base;
      place.row_bytes = (location.per_row ? 1 : columns.size()) * location.element_bytes;
    } else if (location.kind == Location::kInPlaceOperand) {
      place.row_bytes = region.in_place_stride * location.element_bytes;
      place.data = static_cast<char*>(region.in_place_operand) +
                   (row - region.rows.begin) * place.row_bytes + along -
                   region.columns.begin * location.element_bytes;
    } else if (location.kind == Location::kSums) {
      place.data = reinterpret_cast<char*>(region.sums + location.index +
                                           (location.per_row ? 0 : columns.begin));
    } else if (location.access == nullptr) {
      place.data = place.base + row * location.row_bytes + along;
      place.row_bytes = location.row_bytes;
    } else {
      const std::vector<RowAxis>& axes = location.access->rows;
      place = {place.base, place.base + along, location.row_bytes};
      rows = std::min(rows, axes[0].size - row % axes[0].size);
      for (int64_t axis = 0, rest = row; rest > 0; rest /= axes[axis++].size)
        place.data += rest % axes[axis].size * axes[axis].stride * location.element_bytes;
    }
  }
  return rows;
}

void FusedLoopRunner::RunStep(const Step& step, const Place* places, int64_t rows,
                              int64_t columns) const {
  const Location& result = locations_[step.result];
  const Place& to = places[step.result];
  const Place& from = places[step.operands[0]];
  const auto floats = [](const Place& place, int64_t row) {
    return reinterpret_cast<float*>(place.data + row * place.row_bytes);
  };
  switch (step.action) {
    case Action::kLoop: {
      const int64_t count = result.per_row ? 1 : columns;
      simd::BlockArgs block = {.row = {.output = to.data, .count = count, .alpha = step.alpha},
                               .rows = rows,
                               .output_stride = to.row_bytes};
      // If no operand has gaps between its rows, the tile is one long row.
      bool is_flat = to.row_bytes == count * result.element_bytes;
      for (int i = 0; i < step.num_operands; ++i) {
        const Location& operand = locations_[step.operands[i]];
        const Place& place = places[step.operands[i]];
        block.row.inputs[i] = place.data;
        block.row.repeats[i] = operand.per_row && (count > 1 || place.row_bytes == 0);
        block.input_strides[i] = place.row_bytes;
        is_flat &= place.row_bytes == (block.row.repeats[i] ? 0 : count * operand.element_bytes);
      }
      if (rows > 1 && !is_flat) return simd::ApplyToBlock(*step.entry, block);
      block.row.count *= rows;
      return step.entry->loop(block.row);
    }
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
      return simd::GetFusedRows<float>().softmax_rows(
          {floats(from, 0), from.row_bytes / 4, rows, columns}, floats(to, 0), to.row_bytes / 4);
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
  auto* const places =
      reinterpret_cast<Place*>(static_cast<char*>(workspace) + registers_ * register_bytes_);
  const int64_t width = std::min(region.columns.size(), tile_elements_);
  if (width == 0) return;
  RUNNEL_DCHECK(region.rows.end <= fused_loop_.rows && region.columns.end <= fused_loop_.columns);
  RUNNEL_DCHECK(!needs_whole_rows_ || width == fused_loop_.columns);
  const int64_t height = tile_elements_ / width;
  for (int64_t row = region.rows.begin, rows = 0; row < region.rows.end; row += rows) {
    for (int64_t column = region.columns.begin; column < region.columns.end; column += width) {
      const IndexRange columns = {column, std::min(column + width, region.columns.end)};
      rows = std::min(height, Locate(region, row, columns, places));
      for (const Step& step : steps_) RunStep(step, places, rows, columns.size());
    }
  }
}

void FusedLoopRunner::StoreSums(const KernelContext& ctx, const double* sums) const {
  for (const Step& step : steps_) {
    if (locations_[step.result].kind != Location::kSums) continue;
    const double* sum = sums + locations_[step.result].index;
    for (float& result : ctx.output<float>(fused_loop_.values[step.result].output))
      result = static_cast<float>(*sum++ / static_cast<double>(step.divisor));
  }
}

}  // namespace runnel::fused
