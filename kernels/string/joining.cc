// Ops that put strings together, or take them apart.

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "runnel/kernels/string/each_string.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"

namespace runnel {
namespace {

using Pieces = std::vector<std::string_view>;

const std::string& Separator(const KernelContext& ctx) {
  return ctx.attrs().Get<std::string>("separator");
}

RUNNEL_KERNEL(
    "StringStrip", +[](KernelContext& ctx) {
      return EachString<std::string>(
          ctx, [](std::string_view text) { return std::string(absl::StripAsciiWhitespace(text)); });
    });

Status Join(KernelContext& ctx) {
  const std::span<std::string> output = ctx.output<std::string>(0);
  for (int input = 0; input < ctx.num_inputs(); ++input) {
    const std::span<const std::string> pieces = ctx.input<std::string>(input);
    const std::string_view separator = input > 0 ? Separator(ctx) : std::string_view();
    for (size_t i = 0; i < output.size(); ++i)
      absl::StrAppend(&output[i], separator, pieces[i % pieces.size()]);
  }
  return OkStatus();
}
RUNNEL_KERNEL("StringJoin", Join);

// Moves the joined axes to the end, the first of them last, and then joins rows.
Status ReduceJoin(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  if (input.num_elements() == 0) return OkStatus();
  Shape shape = input.shape();
  StridedView view = StridedView::Dense(shape);
  const Integers axes = IntegersOf(ctx.input(1));
  for (size_t i = axes.size(); i-- > 0;) {
    const int axis = *ResolveAxis(axes[i], input.shape().rank());
    shape.Append(shape.dim(axis));
    shape = WithDim(shape, axis, 1);
    view.strides.push_back(view.strides[axis]);
  }
  std::vector<std::string> rows(input.num_elements());
  StridedCopy(DType::kString, shape, view).Run(ctx, input.data(), rows.data());
  const std::span<std::string> output = ctx.output<std::string>(0);
  const size_t size = rows.size() / output.size();
  for (size_t i = 0; i < output.size(); ++i)
    output[i] = absl::StrJoin(std::span(rows).subspan(i * size, size), Separator(ctx));
  return OkStatus();
}
RUNNEL_KERNEL("ReduceJoin", ReduceJoin);

Status JoinSegments(KernelContext& ctx) {
  const Shape& shape = ctx.output(0).shape();
  RUNNEL_ASSIGN_OR_RETURN(const Indices ids,
                          ReadIndices(ctx.input(1), shape.dim(0), "segment_ids"));
  const std::span<const std::string> input = ctx.input<std::string>(0);
  const std::span<std::string> output = ctx.output<std::string>(0);
  const int64_t size = RowSize(shape);
  for (int64_t i = 0; i < std::ssize(input); ++i) {
    const int64_t at = ids[i / size] * size + i % size;
    // As in TensorFlow, empty strings at the start of a segment get no separator.
    if (!output[at].empty()) output[at] += Separator(ctx);
    output[at] += input[i];
  }
  return OkStatus();
}
RUNNEL_KERNEL("UnsortedSegmentJoin", JoinSegments);

// Sets the three outputs to a sparse matrix, with the pieces of each string in a row.
Status SplitEach(const KernelContext& ctx, FunctionRef<Pieces(std::string_view)> split) {
  Integers indices;
  std::vector<std::string> values;
  Integers shape = {0, 0};
  for (const std::string& text : ctx.input<std::string>(0)) {
    int64_t column = 0;
    for (const std::string_view piece : split(text)) {
      indices.insert(indices.end(), {shape[0], column++});
      values.emplace_back(piece);
    }
    shape = {shape[0] + 1, std::max(shape[1], column)};
  }
  RUNNEL_RETURN_IF_ERROR(SetIndexOutput(ctx, 0, {std::ssize(values), 2}, indices));
  RUNNEL_RETURN_IF_ERROR(SetIndexOutput(ctx, 2, shape));
  return SetOutputValues(ctx, 1, std::move(values));
}

Pieces SplitAtWhiteSpace(std::string_view text, int splits) {
  Pieces pieces;
  for (text = absl::StripLeadingAsciiWhitespace(text); !text.empty();) {
    const size_t end = std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
    pieces.push_back(text.substr(0, end));
    text = absl::StripLeadingAsciiWhitespace(text.substr(end));
    // As in TensorFlow, the rest after the last split is a piece even if it is empty.
    if (std::ssize(pieces) == splits) pieces.push_back(std::exchange(text, {}));
  }
  return pieces;
}

RUNNEL_KERNEL(
    "StringSplitV2", +[](KernelContext& ctx) {
      const std::string& separator = ctx.input<std::string>(1)[0];
      const int64_t given = ctx.attrs().Get<int64_t>("maxsplit");
      const auto splits = static_cast<int>(given > 0 && given < INT32_MAX ? given : INT32_MAX);
      return SplitEach(ctx, [&](std::string_view text) -> Pieces {
        if (separator.empty()) return SplitAtWhiteSpace(text, splits);
        return absl::StrSplit(text, absl::MaxSplits(separator, splits));
      });
    });

RUNNEL_KERNEL(
    "StringSplit", +[](KernelContext& ctx) {
      const std::string& delimiters = ctx.input<std::string>(1)[0];
      const bool skips = ctx.attrs().Get<bool>("skip_empty");
      return SplitEach(ctx, [&](std::string_view text) -> Pieces {
        if (text.empty()) return {};
        return absl::StrSplit(text, absl::ByAnyChar(delimiters),
                              [&](std::string_view piece) { return !skips || !piece.empty(); });
      });
    });

void AppendGrams(const Attrs& attrs, std::span<const std::string> words, int64_t width,
                 int64_t pads, std::vector<std::string>& grams) {
  for (int64_t first = -pads; first + width <= std::ssize(words) + pads; ++first) {
    std::string& gram = grams.emplace_back();
    for (int64_t i = first; i < first + width; ++i) {
      if (i > first) gram += attrs.Get<std::string>("separator");
      gram += i < 0                   ? attrs.Get<std::string>("left_pad")
              : i < std::ssize(words) ? words[i]
                                      : attrs.Get<std::string>("right_pad");
    }
  }
}

Status NGrams(KernelContext& ctx) {
  constexpr int64_t kWidest = 1024;
  const Attrs& attrs = ctx.attrs();
  const Integers& widths = attrs.Get<Integers>("ngram_widths");
  const int64_t pads = attrs.Get<int64_t>("pad_width");
  if (pads > kWidest ||
      std::ranges::any_of(widths, [](int64_t width) { return width < 1 || width > kWidest; })) {
    return InvalidArgument("widths must be from 1 to ", kWidest);
  }
  RUNNEL_ASSIGN_OR_RETURN(const Indices splits,
                          ReadSplits(ctx.input(1), ctx.input(0).num_elements()));
  std::vector<std::string> grams;
  Integers ends = {0};
  for (int64_t row = 0; row + 1 < splits.size(); ++row) {
    const auto words =
        ctx.input<std::string>(0).subspan(splits[row], splits[row + 1] - splits[row]);
    for (const int64_t width : widths)
      AppendGrams(attrs, words, width, pads < 0 ? width - 1 : std::min(pads, width - 1), grams);
    if (std::ssize(grams) == ends.back() && !words.empty() &&
        attrs.Get<bool>("preserve_short_sequences")) {
      AppendGrams(attrs, words, std::ssize(words) + 2 * std::max<int64_t>(pads, 0),
                  std::max<int64_t>(pads, 0), grams);
    }
    ends.push_back(std::ssize(grams));
  }
  RUNNEL_RETURN_IF_ERROR(SetIndexOutput(ctx, 1, ends));
  return SetOutputValues(ctx, 0, std::move(grams));
}
RUNNEL_KERNEL("StringNGrams", NGrams);

}  // namespace
}  // namespace runnel
