#include "runnel/ops/einsum.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel {
namespace {

constexpr char kEllipsis = '.';

// The term with its ellipsis as one character.
StatusOr<std::string> ReadTerm(std::string_view text) {
  std::string term = absl::StrReplaceAll(text, {{"...", "."}, {".", "?"}, {" ", ""}});
  const auto is_allowed = [](char c) { return absl::ascii_isalpha(c) || c == kEllipsis; };
  if (std::ranges::all_of(term, is_allowed) && std::ranges::count(term, kEllipsis) <= 1 &&
      term.size() <= kMaxRank + 1) {
    return term;
  }
  return InvalidArgument("the term '", text, "' must be up to ", kMaxRank,
                         " letters and one '...'");
}

// Counted from the end, as broadcasting does.
std::string Expand(std::string term, int count) {
  std::string labels;
  for (int i = count; i-- > 0;) labels += static_cast<char>(i);
  const size_t at = term.find(kEllipsis);
  return at == std::string::npos ? term : term.replace(at, 1, labels);
}

Status BindSizes(const std::string& labels, const Shape& shape, EinsumTerms& terms) {
  for (int axis = 0; axis < std::ssize(labels); ++axis) {
    const auto [known, is_new] = terms.sizes.emplace(labels[axis], shape.dim(axis));
    if (is_new) continue;
    const Shape before = {known->second};
    const Shape now = {shape.dim(axis)};
    if (labels[axis] < ' ') {
      RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(before, now));
      known->second = both.dim(0);
    } else if (before.IsCompatibleWith(now)) {
      known->second = MergeShapes(before, now).dim(0);
    } else {
      return InvalidArgument("the label '", labels.substr(axis, 1), "' stands for both ",
                             before.dim(0), " and ", now.dim(0));
    }
  }
  return OkStatus();
}

}  // namespace

Shape EinsumTerms::ShapeOf(std::string_view labels) const {
  Shape shape;
  for (const char label : labels) shape.Append(sizes.at(label));
  return shape;
}

StatusOr<EinsumTerms> ParseEinsum(std::string_view equation, std::span<const Shape> inputs) {
  const std::vector<std::string_view> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string_view> texts = absl::StrSplit(sides[0], ',');
  if (sides.size() != 2 || texts.size() != inputs.size() || inputs.size() > 2) {
    return InvalidArgument(
        "the equation '", equation,
        "' must have a term for each of one or two inputs, then '->' and the output's");
  }
  EinsumTerms terms;
  int broadcast_rank = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string term, ReadTerm(texts[i]));
    const bool is_open = term.find(kEllipsis) != std::string::npos;
    if (is_open && !inputs[i].has_rank()) return EinsumTerms{{}, {}, {}, /*has_rank=*/false};
    const int extra = inputs[i].has_rank()
                          ? inputs[i].rank() - static_cast<int>(term.size()) + (is_open ? 1 : 0)
                          : 0;
    if (extra < 0 || (extra > 0 && !is_open)) {
      return InvalidArgument("the term '", texts[i], "' does not fit the shape ", inputs[i]);
    }
    broadcast_rank = std::max(broadcast_rank, extra);
    RUNNEL_RETURN_IF_ERROR(
        BindSizes(terms.inputs.emplace_back(Expand(term, extra)), inputs[i], terms));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::string output, ReadTerm(sides[1]));
  if (broadcast_rank > 0 && output.find(kEllipsis) == std::string::npos) {
    return InvalidArgument("the output of '", equation, "' needs a '...' as the inputs have");
  }
  terms.output = Expand(output, broadcast_rank);
  for (const char label : terms.output) {
    if (terms.sizes.contains(label)) continue;
    return InvalidArgument("the output of '", equation, "' has a label that no input has");
  }
  return terms;
}

}  // namespace runnel
