#include "runnel/kernels/simd/elementwise.h"

#include <cstring>
#include <set>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/kernels/simd/loop_tables.h"

namespace runnel::simd {
namespace {

// Highway's choice can change while the process runs, as it does in tests.
std::array<const LoopTable*, 4> Tables() {
  return {&ArithmeticLoops(), &FunctionLoops(), &QuantizationLoops(), &ScalarLoops()};
}

}  // namespace

const LoopEntry* FindLoop(std::string_view op, DType dtype) {
  for (const LoopTable* table : Tables()) {
    for (const LoopEntry& entry : *table) {
      if (entry.dtype == dtype && entry.op == op) return &entry;
    }
  }
  return nullptr;
}

std::vector<std::string_view> OpsWithLoops() {
  std::set<std::string_view> ops;
  for (const LoopTable* table : Tables()) {
    for (const LoopEntry& entry : *table) ops.insert(entry.op);
  }
  return {ops.begin(), ops.end()};
}

std::string_view LoopNameOf(std::string_view op) {
  if (op == "Add" || op == "BiasAdd") return "AddV2";
  if (op == "Inv") return "Reciprocal";
  if (op == "Mod") return "TruncateMod";
  return op == "Rint" ? "Round" : op;
}

DType CarrierOf(DType dtype) {
  for (const DType carrier : {DType::kUInt8, DType::kUInt16, DType::kInt32, DType::kInt64}) {
    if (IsTriviallyCopyable(dtype) && SizeOf(dtype) == SizeOf(carrier)) return carrier;
  }
  return dtype;
}

void ApplyToBlock(const LoopEntry& entry, const BlockArgs& block) {
  if (entry.block != nullptr) return entry.block(block);
  LoopArgs args = block.row;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int i = 0; i < kMaxOperands; ++i)
      args.inputs[i] = static_cast<const char*>(block.row.inputs[i]) + row * block.input_strides[i];
    args.output = static_cast<char*>(block.row.output) + row * block.output_stride;
    entry.loop(args);
  }
}

void Repeat(const void* element, int64_t bytes, void* row, int64_t count) {
  const auto fill = [&]<typename T>(T value) {
    std::memcpy(&value, element, sizeof(T));
    for (int64_t i = 0; i < count; ++i) std::memcpy(static_cast<T*>(row) + i, &value, sizeof(T));
  };
  if (bytes == 4) return fill(uint32_t{});
  if (bytes == 8) return fill(uint64_t{});
  if (bytes == 2) return fill(uint16_t{});
  RUNNEL_DCHECK(bytes == 1);
  fill(uint8_t{});
}

}  // namespace runnel::simd
