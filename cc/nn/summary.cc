#include "runnel/cc/nn/summary.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>

#include "runnel/cc/variables/freezing.h"
#include "runnel/cc/variables/use_recording.h"
#include "runnel/cc/variables/variable_uses.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::nn::internal {
namespace {

constinit thread_local CallRecording* current = nullptr;

bool IsTrained(const Variable& weight) {
  return weight.is_trainable() && !runnel::internal::IsFrozen(weight.handle());
}

int64_t CountParameters(const std::vector<Variable>& weights, bool only_trained) {
  int64_t count = 0;
  for (const Variable& weight : weights) {
    if (!only_trained || IsTrained(weight))
      count += std::max<int64_t>(weight.shape().num_elements(), 0);
  }
  return count;
}

std::string ListWeights(const std::string& layer, const std::vector<Variable>& weights) {
  constexpr size_t kMaxListed = 8;
  std::string text;
  for (size_t i = 0; i < std::min(weights.size(), kMaxListed); ++i) {
    absl::StrAppend(&text, i == 0 ? "" : ", ", absl::StripPrefix(weights[i].name(), layer + "/"),
                    weights[i].shape());
  }
  if (weights.size() > kMaxListed)
    absl::StrAppend(&text, " and ", weights.size() - kMaxListed, " more");
  return text;
}

}  // namespace

CallRecording::CallRecording() : enclosing_(std::exchange(current, this)) {}

CallRecording::~CallRecording() { current = enclosing_; }

CallRecording* CallRecording::Current() { return current; }

Output CallRecording::Record(const std::string& name, FunctionRef<Output()> call) {
  const size_t place = calls_.size();
  calls_.push_back({open_.size(), name});
  open_.push_back(place);
  runnel::internal::VariableUses uses;
  const runnel::internal::UseRecording recording([&](const Output& handle) { uses.Add(handle); });
  Output result = call();
  open_.pop_back();
  Call& own = calls_[place];
  if (name.empty() && (own.name.empty() || calls_.size() > place + 1)) own.name = "function";
  own.shape = result.shape();
  own.weights = uses.variables();
  std::erase_if(own.weights, [](const Variable& each) { return !IsFloating(each.dtype()); });
  return result;
}

void CallRecording::Name(std::string_view name) {
  if (!open_.empty() && calls_[open_.back()].name.empty()) calls_[open_.back()].name = name;
}

std::string CallRecording::Table() const {
  std::vector<std::array<std::string, 5>> rows = {
      {"Layer", "Output", "Parameters", "Trainable", "Weights"}};
  for (size_t i = 0; i < calls_.size(); ++i) {
    const auto& [depth, name, shape, weights] = calls_[i];
    std::vector<Variable> own = weights;
    for (size_t inner = i + 1; inner < calls_.size() && calls_[inner].depth > depth; ++inner) {
      for (const Variable& weight : calls_[inner].weights)
        std::erase_if(own, [&](const Variable& each) { return each.IsSameAs(weight); });
    }
    rows.push_back({std::string(2 * depth, ' ') + name, shape.ToString(),
                    absl::StrCat(CountParameters(weights, false)),
                    absl::StrCat(CountParameters(weights, true)), ListWeights(name, own)});
  }
  std::array<int, 4> widths = {};
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
  }
  std::string table;
  for (const auto& row : rows) {
    const std::string line =
        absl::StrFormat("%-*s  %-*s  %*s  %*s  %s", widths[0], row[0], widths[1], row[1], widths[2],
                        row[2], widths[3], row[3], row[4]);
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

}  // namespace runnel::nn::internal
