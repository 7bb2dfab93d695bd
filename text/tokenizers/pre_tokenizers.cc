#include "runnel/text/tokenizers/pre_tokenizers.h"

#include <array>
#include <functional>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/normalizers.h"
#include "runnel/text/tokenizers/pattern.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

using enum SplitBehavior;

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

SplitBehavior ReadBehavior(JsonView json) {
  return static_cast<SplitBehavior>(
      json.OneOf({"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"}));
}

void SplitAt(const Pattern& pattern, SplitBehavior behavior, bool invert, Steps& steps) {
  steps.steps.emplace_back([=](Pieces& pieces) {
    return pieces.Split(behavior, invert, std::bind_front(&Pattern::FindAll, &pattern));
  });
}

void SplitAtEach(bool (*is_delimiter)(char32_t), SplitBehavior behavior, Steps& steps) {
  std::array<bool, 0x80> ascii;
  for (char32_t c = 0; c < ascii.size(); ++c) ascii[c] = is_delimiter(c);
  steps.steps.emplace_back([=](Pieces& pieces) {
    return pieces.Split(behavior, false, [&](std::string_view piece, std::vector<Offsets>& found) {
      for (size_t at = 0; at < piece.size(); at += CharacterSize(piece[at])) {
        if (IsAscii(piece[at]) ? ascii[piece[at]] : is_delimiter(CharacterAt(piece, at)))
          found.push_back(RangeOf(at, at + CharacterSize(piece[at])));
      }
      return OkStatus();
    });
  });
}

void AddByteLevel(JsonView json, Steps& steps) {
  // Only the post-processor of this name trims offsets.
  json.AllowOnly({"add_prefix_space", "trim_offsets", "use_regex"});
  if (json["add_prefix_space"].Bool()) {
    steps.AddRewrite([](std::string_view piece, Rewriter& out) {
      if (piece[0] != ' ') out.Put(" ", 0);
      out.Copy(0, piece.size());
      return OkStatus();
    });
  }
  if (json["use_regex"].Bool(true)) SplitAt(*Pattern::Regex(kGpt2Words), kIsolated, false, steps);
  steps.AddRewrite(WriteBytesAsCharacters);
}

void AddMetaspace(const Metaspace& settings, PreTokenizer& steps) {
  using enum Metaspace::Prepend;
  steps.needs_origins |= settings.prepend == kFirst;
  steps.AddRewrite([settings, space = Pattern(" ")](std::string_view piece, Rewriter& out) {
    if (piece[0] != ' ' && !piece.starts_with(settings.replacement) &&
        (settings.prepend == kAlways || (settings.prepend == kFirst && out.is_first()))) {
      out.Put(settings.replacement, 0);
    }
    return Replace(space, settings.replacement, piece, out);
  });
  if (settings.split) SplitAt(Pattern(settings.replacement), kMergedWithNext, false, steps);
}

void Add(JsonView json, PreTokenizer& steps) {
  const std::string_view type = json["type"].String();
  if (type == "ByteLevel") {
    AddByteLevel(json, steps);
  } else if (type == "Metaspace") {
    AddMetaspace(Metaspace(json), steps);
  } else if (type == "Split") {
    json.AllowOnly({"pattern", "behavior", "invert"});
    const Pattern pattern = Pattern::Read(json["pattern"]);
    SplitAt(pattern, ReadBehavior(json["behavior"]), json["invert"].Bool(false), steps);
  } else if (type == "BertPreTokenizer" || type == "WhitespaceSplit") {
    json.AllowOnly({});
    SplitAtEach(IsWhitespace, kRemoved, steps);
    if (type == "BertPreTokenizer") SplitAtEach(IsPunctuation, kIsolated, steps);
  } else if (type == "Whitespace") {
    json.AllowOnly({});
    SplitAt(*Pattern::Regex(absl::StrCat("[", kWordCharacters, "]+|[^\\s", kWordCharacters, "]+")),
            kRemoved, true, steps);
  } else if (type == "Punctuation") {
    json.AllowOnly({"behavior"});
    const JsonView behavior = json["behavior"];
    SplitAtEach(IsPunctuation, behavior.exists() ? ReadBehavior(behavior) : kIsolated, steps);
  } else if (type == "Digits") {
    json.AllowOnly({"individual_digits"});
    SplitAtEach(IsNumeric, json["individual_digits"].Bool() ? kIsolated : kContiguous, steps);
  } else if (type == "CharDelimiterSplit") {
    json.AllowOnly({"delimiter"});
    SplitAt(Pattern(json["delimiter"].Character()), kRemoved, false, steps);
  } else {
    json["type"].Refuse();
  }
}

}  // namespace

Metaspace::Metaspace(JsonView json)
    : replacement(json["replacement"].Character()), split(json["split"].Bool(true)) {
  json.AllowOnly({"replacement", "str_rep", "add_prefix_space", "prepend_scheme", "split"});
  if (const JsonView scheme = json["prepend_scheme"]; scheme.exists())
    prepend = static_cast<Prepend>(scheme.OneOf({"always", "first", "never"}));
  if (!json["add_prefix_space"].Bool(true)) prepend = Prepend::kNever;
}

PreTokenizer::PreTokenizer(JsonView json) {
  for (const JsonView each : FlattenSequence(json, "pretokenizers")) {
    Add(each, *this);
    leaves_bytes = each["type"].String() == "ByteLevel";
  }
  if (leaves_bytes) steps.pop_back();
}

}  // namespace runnel::text::tokenizers
