// Ops that cut each string into a row of pieces, and pad the rows to one length.

#include <deque>

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

using Pieces = std::vector<std::string_view>;

int64_t LongestOf(const std::vector<Pieces>& rows) {
  int64_t longest = 0;
  for (const Pieces& row : rows) longest = std::max(longest, std::ssize(row));
  return longest;
}

Status SetRows(const KernelContext& ctx, const std::vector<Pieces>& rows,
               std::string_view padding) {
  const int64_t width = LongestOf(rows);
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, ConcatShapes(ctx.input(0).shape(), {width})));
  auto next = ctx.output<std::string>(0).begin();
  for (const Pieces& row : rows)
    next = std::fill_n(std::copy(row.begin(), row.end(), next), width - std::ssize(row), padding);
  return OkStatus();
}

Pieces SplitAt(std::string_view text, std::string_view delimiter, int64_t most_splits) {
  const bool at_space = delimiter.empty();
  if (at_space) text = absl::StripAsciiWhitespace(text);
  Pieces pieces;
  if (text.empty()) return pieces;
  while (std::ssize(pieces) != most_splits) {
    const size_t end = at_space ? text.find_first_of(" \t\n\v\f\r") : text.find(delimiter);
    if (end == std::string_view::npos) break;
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
    if (at_space) text = absl::StripLeadingAsciiWhitespace(text);
  }
  pieces.push_back(text);
  return pieces;
}

Status Split(KernelContext& ctx) {
  const std::string& delimiter = ctx.attrs().Get<std::string>("delimiter");
  const int64_t most_splits = ctx.attrs().Get<int64_t>("maxsplit");
  std::vector<Pieces> rows;
  for (const std::string& text : ctx.input<std::string>(0))
    rows.push_back(SplitAt(text, delimiter, most_splits));
  std::ranges::transform(rows, ctx.output<int64_t>(1).begin(), std::ranges::ssize);
  return SetRows(ctx, rows, "");
}
RUNNEL_KERNEL("RunnelSplitStrings", Split);

bool BeginsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

// Where the character after the one at `position` begins. Past the end, that is one more.
size_t AfterCharacter(std::string_view text, size_t position) {
  for (++position; position < text.size() && !BeginsCharacter(text[position]);) ++position;
  return position;
}

// Appends the matches, or else what lies between them.
void Cut(std::string_view text, const RE2& regex, bool keeps_matches, int64_t min_length,
         Pieces& pieces) {
  const auto keep = [&](std::string_view piece) {
    const bool is_long = std::ranges::count_if(piece, BeginsCharacter) >= min_length;
    if (is_long) pieces.push_back(piece);
    return is_long;
  };
  size_t position = 0;
  for (std::string_view match; position < text.size();) {
    if (!regex.Match(text, position, text.size(), RE2::UNANCHORED, &match, 1)) {
      if (!keeps_matches) keep(text.substr(position));
      return;
    }
    const size_t start = match.data() - text.data();
    if (!keeps_matches) keep(text.substr(position, start - position));
    const bool is_taken = keeps_matches ? keep(match) : !match.empty();
    position = is_taken ? start + match.size() : AfterCharacter(text, start);
  }
}

Status Tokenize(const KernelContext& ctx, const std::deque<RE2>& regexes) {
  constexpr int64_t kCostOfString = 10'000;
  const bool keeps_matches = !ctx.attrs().Get<bool>("are_separators");
  const int64_t min_length = ctx.attrs().Get<int64_t>("min_length");
  const std::span<const std::string> input = ctx.input<std::string>(0);
  std::vector<Pieces> rows(input.size());
  ctx.ParallelFor(std::ssize(rows), kCostOfString, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      rows[i] = {input[i]};
      for (const RE2& regex : regexes) {
        for (const std::string_view text : std::exchange(rows[i], {}))
          Cut(text, regex, keeps_matches, min_length, rows[i]);
      }
    }
  });
  if (ctx.attrs().Get<bool>("mark") && LongestOf(rows) > 0) {
    for (Pieces& row : rows) {
      row.insert(row.begin(), "\x02");
      row.emplace_back("\x03");
    }
  }
  return SetRows(ctx, rows, ctx.attrs().Get<std::string>("padding"));
}

StatusOr<Kernel> PrepareTokenize(PrepareContext& ctx) {
  // RE2 lets each take 8 MiB.
  constexpr size_t kMostPatterns = 256;
  const auto& patterns = ctx.attrs().Get<std::vector<std::string>>("patterns");
  if (patterns.size() > kMostPatterns)
    return InvalidArgument("there are more than ", kMostPatterns, " patterns");
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  const auto regexes = std::make_shared<std::deque<RE2>>();
  for (const std::string& pattern : patterns) {
    if (!regexes->emplace_back(pattern, options).ok())
      return InvalidArgument("a pattern is not valid: ", regexes->back().error());
  }
  return [regexes](KernelContext& run) { return Tokenize(run, *regexes); };
}
RUNNEL_KERNEL("RunnelTokenize", PrepareTokenize);

}  // namespace
}  // namespace runnel
