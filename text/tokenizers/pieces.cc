#include "runnel/text/tokenizers/pieces.h"

#include <algorithm>
#include <limits>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

constexpr size_t kMaxGrowth = 32;

// Whether a part joins the one before it.
bool Joins(SplitBehavior behavior, bool was_delimiter, bool is_delimiter) {
  switch (behavior) {
    case SplitBehavior::kMergedWithPrevious:
      return is_delimiter && !was_delimiter;
    case SplitBehavior::kMergedWithNext:
      return was_delimiter && !is_delimiter;
    case SplitBehavior::kContiguous:
      return was_delimiter == is_delimiter;
    default:
      return false;
  }
}

}  // namespace

size_t GrowthLimit(size_t size) {
  return std::min<size_t>(kMaxGrowth * size + 256, std::numeric_limits<int32_t>::max());
}

Status GrewTooMuch() {
  return ResourceExhausted("the tokenizer makes the text more than ", kMaxGrowth,
                           " times as long, or longer than 2 GiB");
}

void Pieces::Start(std::string_view text) {
  text_ = text;
  origins_.clear();
  ranges_.clear();
  if (!text.empty()) ranges_.push_back(RangeOf(0, text.size()));
}

void Pieces::Reset(std::string_view text, Offsets range, bool with_origins) {
  Start(Slice(text, range));
  limit_ = GrowthLimit(text_.size());
  if (!with_origins) return;
  for (int32_t at = range.begin; at < range.end;) {
    const Offsets character = RangeOf(at, at + CharacterSize(text[at]));
    for (; at < character.end; ++at) origins_.push_back(character);
  }
}

void Pieces::Reset(const Pieces& whole, Offsets range) {
  Start(Slice(whole.text_, range));
  limit_ = std::min(whole.limit_, GrowthLimit(text_.size()));
  if (!whole.origins_.empty())
    origins_.assign(whole.origins_.begin() + range.begin, whole.origins_.begin() + range.end);
}

Status Pieces::Rewrite(FunctionRef<Status(std::string_view, Rewriter&)> rewrite) {
  next_text_.clear();
  next_origins_.clear();
  next_ranges_.clear();
  Rewriter out(next_text_, next_origins_, limit_);
  for (const Offsets range : ranges_) {
    const size_t begin = next_text_.size();
    out.piece_ = Slice(text_, range);
    out.from_ = origins_.empty() ? nullptr : &origins_[range.begin];
    RUNNEL_RETURN_IF_ERROR(rewrite(out.piece_, out));
    if (out.is_full()) return GrewTooMuch();
    if (next_text_.size() > begin) next_ranges_.push_back(RangeOf(begin, next_text_.size()));
  }
  text_.swap(next_text_);
  origins_.swap(next_origins_);
  ranges_.swap(next_ranges_);
  return OkStatus();
}

Status Pieces::Split(SplitBehavior behavior, bool invert,
                     FunctionRef<Status(std::string_view, std::vector<Offsets>&)> find) {
  next_ranges_.clear();
  for (const Offsets range : ranges_) {
    found_.clear();
    RUNNEL_RETURN_IF_ERROR(find(Slice(text_, range), found_));
    const size_t first = next_ranges_.size();
    int32_t at = range.begin;
    bool was_delimiter = false;
    const auto add_until = [&](int32_t end, bool is_delimiter) {
      if (next_ranges_.size() > first && Joins(behavior, was_delimiter, is_delimiter)) {
        next_ranges_.back().end = end;
      } else if (!is_delimiter || behavior != SplitBehavior::kRemoved) {
        next_ranges_.push_back({at, end});
      }
      at = end;
      was_delimiter = is_delimiter;
    };
    for (const Offsets match : found_) {
      if (range.begin + match.begin > at) add_until(range.begin + match.begin, invert);
      add_until(range.begin + match.end, !invert);
    }
    if (at < range.end) add_until(range.end, invert);
  }
  std::erase_if(next_ranges_, [](Offsets range) { return range.begin == range.end; });
  ranges_.swap(next_ranges_);
  return OkStatus();
}

void Steps::AddRewrite(std::function<Status(std::string_view, Rewriter&)> rewrite) {
  steps.emplace_back(
      [rewrite = std::move(rewrite)](Pieces& pieces) { return pieces.Rewrite(rewrite); });
}

Status Steps::Run(Pieces& pieces) const {
  for (const Step& step : steps) RUNNEL_RETURN_IF_ERROR(step(pieces));
  return OkStatus();
}

}  // namespace runnel::text::tokenizers
