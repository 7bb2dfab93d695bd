// A text on its way to the model. Each normalizer and pre-tokenizer rewrites its pieces or splits
// them. Only if asked, it remembers where each byte came from.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/base/status.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::text::tokenizers {

// The most bytes that a tokenizer may make of so many. NFKC alone can make 11 of one.
size_t GrowthLimit(size_t size);
Status GrewTooMuch();

// Writes what replaces one piece. Positions are those in the piece.
class Rewriter {
 public:
  void Copy(size_t begin, size_t end) {
    if (!Fits(end - begin)) return;
    text_.append(piece_.data() + begin, end - begin);
    if (from_) origins_.insert(origins_.end(), from_ + begin, from_ + end);
  }

  // Writes bytes that stand for the character at `source`.
  void Put(std::string_view bytes, size_t source) {
    if (!Fits(bytes.size())) return;
    text_ += bytes;
    if (from_) origins_.insert(origins_.end(), bytes.size(), from_[source]);
  }

  // Whether the piece starts the user's text. It needs origins.
  bool is_first() const { return from_[0].begin == 0; }
  // Whether the text has outgrown its limit, which fails the rewrite.
  bool is_full() const { return is_full_; }

 private:
  friend class Pieces;

  Rewriter(std::string& text, std::vector<Offsets>& origins, size_t limit)
      : text_(text), origins_(origins), limit_(limit) {}

  bool Fits(size_t size) {
    is_full_ |= text_.size() + size > limit_;
    return !is_full_;
  }

  std::string& text_;
  std::vector<Offsets>& origins_;
  size_t limit_;
  bool is_full_ = false;
  std::string_view piece_;
  const Offsets* from_ = nullptr;
};

// What becomes of a delimiter.
enum class SplitBehavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

// No piece is empty. Buffers are kept from one text to the next.
class Pieces {
 public:
  // Starts with one piece: the bytes `range` of the user's text, or of another's only piece.
  void Reset(std::string_view text, Offsets range, bool with_origins);
  void Reset(const Pieces& whole, Offsets range);

  Status Rewrite(FunctionRef<Status(std::string_view piece, Rewriter& out)> rewrite);

  // `find` appends the delimiters. With `invert`, they are what lies between those.
  Status Split(SplitBehavior behavior, bool invert,
               FunctionRef<Status(std::string_view piece, std::vector<Offsets>& found)> find);

  std::string_view text() const { return text_; }
  std::span<const Offsets> ranges() const { return ranges_; }

  // Where a range of text() came from. It needs origins, and must not be empty.
  Offsets OriginOf(Offsets range) const {
    return {origins_[range.begin].begin, origins_[range.end - 1].end};
  }

 private:
  void Start(std::string_view text);

  std::string text_, next_text_;
  std::vector<Offsets> origins_, next_origins_;
  std::vector<Offsets> ranges_, next_ranges_;
  std::vector<Offsets> found_;
  size_t limit_ = 0;
};

inline std::string_view Slice(std::string_view text, Offsets range) {
  return text.substr(range.begin, range.end - range.begin);
}

inline Offsets RangeOf(size_t begin, size_t end) {
  return {static_cast<int32_t>(begin), static_cast<int32_t>(end)};
}

// A normalizer or a pre-tokenizer.
struct Steps {
  using Step = std::function<Status(Pieces&)>;

  void AddRewrite(std::function<Status(std::string_view piece, Rewriter& out)> rewrite);
  Status Run(Pieces& pieces) const;

  std::vector<Step> steps;
};

}  // namespace runnel::text::tokenizers
