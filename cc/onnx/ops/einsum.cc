// Einsum, as a chain of Runnel's, which takes one or two operands and an explicit output.

#include <algorithm>
#include <map>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "runnel/cc/onnx/common.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

// In these terms an ellipsis is one character, which sorts before the letters.
constexpr char kDots = '.';

struct Factor {
  Output value;
  std::string term;

  // Negative after an ellipsis.
  int AxisAt(int position) const {
    return term.find(kDots) < static_cast<size_t>(position)
               ? position - static_cast<int>(term.size())
               : position;
  }

  bool HasSizeOneAt(int position) const {
    const Shape shape = value.shape();
    return term[position] != kDots && shape.has_rank() &&
           shape.dim(AxisOf(AxisAt(position), shape.rank())) == 1;
  }
};

// A label of size 1 broadcasts, so it can be left to an operand where it may be larger.
void DropBroadcastAxes(const Scope& s, std::vector<Factor>& factors) {
  std::map<char, bool> may_be_larger;
  for (const Factor& factor : factors) {
    for (int i = 0; i < std::ssize(factor.term); ++i)
      may_be_larger[factor.term[i]] |= !factor.HasSizeOneAt(i);
  }
  for (Factor& factor : factors) {
    for (int i = static_cast<int>(factor.term.size()) - 1; i >= 0; --i) {
      const char label = factor.term[i];
      if (!factor.HasSizeOneAt(i) || !may_be_larger[label] ||
          std::ranges::count(factor.term, label) > 1)
        continue;
      factor.value = ops::Squeeze(s, factor.value, {.squeeze_dims = {factor.AxisAt(i)}});
      factor.term.erase(i, 1);
    }
  }
}

// The ellipsis, and then the labels that occur once, in order.
std::string ImplicitOutput(std::string_view terms) {
  std::map<char, int> counts;
  for (const char label : terms) ++counts[label];
  std::string output;
  for (const auto& [label, count] : counts) {
    if (label == kDots || (label != ',' && count == 1)) output += label;
  }
  return output;
}

Output Contract(const Scope& s, const Outputs& values, const std::string& terms,
                const std::string& output) {
  return ops::Einsum(s, values, absl::StrReplaceAll(terms + "->" + output, {{".", "..."}}));
}

Outputs Einsum(const Scope& s, const OnnxNode& node) {
  const std::string equation = absl::StrReplaceAll(
      absl::StrReplaceAll(node.String("equation"), {{" ", ""}}), {{"...", "."}, {".", "?"}});
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  Require(sides.size() <= 2 && std::ssize(terms) == node.num_inputs(),
          "its equation must have a term for each input, and at most one '->'");
  const std::string output = sides.size() == 2 ? sides[1] : ImplicitOutput(sides[0]);

  std::vector<Factor> factors;
  for (int i = 0; i < node.num_inputs(); ++i) {
    Require(terms[i].size() <= kMaxRank + 1, "term ", i, " of its equation has too many labels");
    factors.push_back({node.input(i), terms[i]});
  }
  if (factors.size() == 1) return {Contract(s, {node.input(0)}, terms[0], output)};
  DropBroadcastAxes(s, factors);

  std::map<char, size_t> last_use;
  for (size_t i = 0; i < factors.size(); ++i) {
    for (const char label : factors[i].term) last_use[label] = i;
  }
  for (const char label : output) last_use[label] = factors.size();
  Factor product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    std::string kept;
    for (const char label : product.term + factors[i].term) {
      if (last_use[label] > i && !absl::StrContains(kept, label)) kept += label;
    }
    if (i + 1 == factors.size()) kept = output;
    product = {
        Contract(s, {product.value, factors[i].value}, product.term + "," + factors[i].term, kept),
        kept};
  }
  return {product.value};
}
RUNNEL_ONNX_OP("Einsum", Einsum,
               {.attributes = "equation",
                .in_float = true,
                .note = "A labelled axis broadcasts only if the model fixes its size at 1."});

}  // namespace
}  // namespace runnel::onnx
