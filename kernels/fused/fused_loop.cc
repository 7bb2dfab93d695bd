#include "runnel/kernels/fused/fused_loop.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace runnel::fused {

int FusedLoop::Add(Value value) {
  values.push_back(std::move(value));
  return static_cast<int>(values.size()) - 1;
}

bool FusedLoop::NeedsWholeRows() const {
  return std::ranges::any_of(instructions, [](const Instruction& each) {
    return each.action == Action::kSoftmax || each.action == Action::kFoldEachRow;
  });
}

bool FusedLoop::SumsAcrossRows() const {
  return std::ranges::any_of(instructions, [](const Instruction& each) {
    return each.action == Action::kSumEachColumn || each.action == Action::kSumAll;
  });
}

bool FusedLoop::IsDenseInput(int value) const {
  const Value& read = values[value];
  return read.input >= 0 && !read.per_row && read.access.offset == 0 &&
         read.access.rows.size() == 1 && (rows == 1 || read.access.rows[0].stride == columns);
}

bool FusedLoop::MayOverwrite(int output, int input) const {
  bool is_written = false;
  for (const Instruction& each : instructions) {
    const Value& result = values[each.result];
    const bool writes = result.output == output;
    if (writes && (result.per_row || each.action != Action::kLoop)) return false;
    for (const int operand : each.operands) {
      if (values[operand].input == input && (is_written || !IsDenseInput(operand))) return false;
    }
    is_written |= writes;
  }
  return true;
}

std::string FusedLoop::ToString() const {
  constexpr std::array kActions = {"",      "Cast", "Softmax", "FoldEachRow:", "SumEachColumn",
                                   "SumAll"};
  const auto append_value = [&](std::string* out, int index) {
    const Value& value = values[index];
    if (value.input >= 0) return absl::StrAppend(out, "in", value.input);
    absl::StrAppend(out,
                    value.is_in_place   ? "inplace"
                    : value.output >= 0 ? "out"
                                        : "t",
                    value.output >= 0 ? value.output : index);
  };
  std::string text = absl::StrCat(rows, "x", columns, ":");
  for (const Instruction& each : instructions) {
    text += ' ';
    append_value(&text, each.result);
    absl::StrAppend(&text, "=", kActions.at(static_cast<size_t>(each.action)), each.loop, "(",
                    absl::StrJoin(each.operands, ",", append_value), ")");
  }
  return text;
}

}  // namespace runnel::fused
