#include "runnel/text/tokenizers/post_processor.h"

#include <algorithm>
#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

constexpr int32_t kSpecial = -1;
constexpr size_t kMaxTemplateTokens = 1024;

using Lengths = std::array<int64_t, 2>;

// How many tokens of each text to keep, if there is room for only so many.
StatusOr<Lengths> Truncate(Lengths lengths, int64_t room, Truncation truncation) {
  const int64_t excess = lengths[0] + lengths[1] - room;
  if (excess <= 0) return lengths;
  if (truncation == Truncation::kLongestFirst) {
    const int shorter = lengths[0] > lengths[1];
    lengths[shorter] = std::min(lengths[shorter], room / 2);
    lengths[1 - shorter] = room - lengths[shorter];
    return lengths;
  }
  const bool second = truncation == Truncation::kOnlySecond;
  if (lengths[second] <= excess) {
    return InvalidArgument("max_length needs ", excess, " tokens fewer, but the ",
                           second ? "second" : "first", " text has only ", lengths[second]);
  }
  lengths[second] -= excess;
  return lengths;
}

}  // namespace

PostProcessor::PostProcessor(JsonView json) {
  bool has_template = false;
  for (const JsonView each : FlattenSequence(json, "processors")) {
    const std::string_view type = each["type"].String();
    if (type == "ByteLevel") {
      each.AllowOnly({"add_prefix_space", "trim_offsets", "use_regex"});
      ReadTrimming(each);
      continue;
    }
    if (type == "TemplateProcessing") {
      each.AllowOnly({"single", "pair", "special_tokens"});
      single_ = ReadTemplate(each["single"], each["special_tokens"], 1);
      pair_ = ReadTemplate(each["pair"], each["special_tokens"], 2);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      ReadBertOrRoberta(each, type == "RobertaProcessing");
    } else {
      each["type"].Refuse();
    }
    if (std::exchange(has_template, true))
      each.Fail(Unimplemented("a second post-processor that adds tokens is not supported"));
  }
}

PostProcessor::Template PostProcessor::ReadTemplate(JsonView json, JsonView special_tokens,
                                                    int texts) {
  Template slots;
  for (const JsonView each : json.Elements()) {
    if (const JsonView text = each["Sequence"]; text.exists()) {
      slots.push_back({text["id"].OneOf({"A", "B"}), text["type_id"].Index()});
      if (slots.back().sequence >= texts) text.Fail(InvalidArgument("needs a second text"));
    } else {
      const JsonView token = each["SpecialToken"];
      for (const JsonView id : special_tokens[token["id"].String()]["ids"].Elements())
        slots.push_back({kSpecial, token["type_id"].Index(), id.Index()});
    }
    if (slots.size() > kMaxTemplateTokens)
      json.Fail(InvalidArgument("has more than ", kMaxTemplateTokens, " tokens"));
    if (!json.ok()) break;
  }
  return slots;
}

void PostProcessor::ReadBertOrRoberta(JsonView json, bool is_roberta) {
  json.AllowOnly({"cls", "sep", "trim_offsets", "add_prefix_space"});
  const Slot cls = {kSpecial, 0, json["cls"].Pair().second.Index()};
  const Slot sep = {kSpecial, 0, json["sep"].Pair().second.Index()};
  single_ = {cls, {0, 0}, sep};
  if (is_roberta) {
    pair_ = {cls, {0, 0}, sep, sep, {1, 0}, sep};
    ReadTrimming(json);
  } else {
    pair_ = {cls, {0, 0}, sep, {1, 1}, {kSpecial, 1, sep.id}};
  }
}

void PostProcessor::ReadTrimming(JsonView json) {
  if (!json["trim_offsets"].Bool()) return;
  trims_ = true;
  keeps_prefix_space_ = json["add_prefix_space"].Bool();
}

Offsets PostProcessor::Trim(std::string_view text, Offsets offsets, std::string_view spelling,
                            bool is_first) const {
  if (!trims_) return offsets;
  size_t leading = 0, trailing = 0;
  bool is_blank = true;
  for (size_t at = 0; at < spelling.size(); at += CharacterSize(spelling[at])) {
    const char32_t c = CharacterAt(spelling, at);
    const bool is_space = ByteOf(c) == ' ' || IsWhitespace(c);
    is_blank &= is_space;
    leading += is_blank;
    trailing = is_space ? trailing + 1 : 0;
  }
  // That space is the pre-tokenizer's, and not in the text.
  if (keeps_prefix_space_ && leading == 1 && (is_first || offsets.begin == 0)) leading = 0;
  for (; leading > 0 && offsets.begin < offsets.end; --leading)
    offsets.begin += CharacterSize(text[offsets.begin]);
  for (; trailing > 0 && offsets.begin < offsets.end; --trailing)
    offsets.end = PreviousCharacter(text, offsets.end);
  return offsets;
}

StatusOr<Encoding> PostProcessor::Join(std::span<const Tokens> texts,
                                       const EncodeOptions& options) const {
  const Template& slots = texts.size() == 1 ? single_ : pair_;
  const int64_t added =
      options.add_special_tokens ? std::ranges::count(slots, kSpecial, &Slot::sequence) : 0;
  Lengths kept = {std::ssize(texts[0].ids), texts.size() == 1 ? 0 : std::ssize(texts[1].ids)};
  if (options.max_length > 0) {
    if (options.max_length < added) {
      return InvalidArgument("max_length is ", options.max_length, ", but the tokenizer adds ",
                             added, " special tokens");
    }
    RUNNEL_ASSIGN_OR_RETURN(kept, Truncate(kept, options.max_length - added, options.truncation));
  }
  Encoding out;
  out.ids.reserve(kept[0] + kept[1] + added);
  out.type_ids.reserve(out.ids.capacity());
  for (const Slot& slot : slots) {
    if (slot.sequence != kSpecial) {
      const Tokens& text = texts[slot.sequence];
      const int64_t count = kept[slot.sequence];
      const auto append = [&](const auto& from, auto& to) {
        const auto first =
            options.truncation_side == Side::kLeft ? from.end() - count : from.begin();
        to.insert(to.end(), first, first + count);
      };
      append(text.ids, out.ids);
      if (options.offsets) append(text.offsets, out.offsets);
    } else if (options.add_special_tokens) {
      out.ids.push_back(slot.id);
    }
    out.type_ids.resize(out.ids.size(), slot.type_id);
    if (options.offsets) {
      out.offsets.resize(out.ids.size());
      out.sequence_ids.resize(out.ids.size(), slot.sequence);
    }
  }
  out.attention_mask.assign(out.ids.size(), 1);
  return out;
}

void Pad(size_t length, PadToken token, const EncodeOptions& options, Encoding& encoding) {
  const size_t count = length - std::min(length, encoding.ids.size());
  const auto pad = [&](auto& values, auto value) {
    values.insert(options.padding_side == Side::kLeft ? values.begin() : values.end(), count,
                  value);
  };
  pad(encoding.ids, token.id);
  pad(encoding.type_ids, token.type_id);
  pad(encoding.attention_mask, 0);
  if (!options.offsets) return;
  pad(encoding.sequence_ids, kSpecial);
  pad(encoding.offsets, Offsets());
}

}  // namespace runnel::text::tokenizers
