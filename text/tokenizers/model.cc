#include "runnel/text/tokenizers/model.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {

void Vocabulary::Read(JsonView json) {
  const auto members = json.Members();
  ids_.reserve(members.size());
  tokens_.reserve(members.size());
  for (const auto& [token, value] : members) {
    const int32_t id = value.Index();
    if (const auto other = TokenOf(id); other && json.ok())
      json.Fail(InvalidArgument(Quoted(*other), " and ", Quoted(token), " both have the id ", id));
    Add(token, id, json);
  }
}

void Vocabulary::Add(std::string_view token, int32_t id, JsonView source) {
  if (token.size() > kMaxTokenBytes)
    source.Fail(InvalidArgument(Quoted(token), " has more than ", kMaxTokenBytes, " bytes"));
  if (!source.ok()) return;
  const std::string_view stored = storage_.emplace_back(token);
  ids_[stored] = id;
  tokens_[id] = stored;
  end_ = std::max(end_, id + 1);
}

std::optional<int32_t> Vocabulary::IdOf(std::string_view token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string_view> Vocabulary::TokenOf(int32_t id) const {
  const auto found = tokens_.find(id);
  return found == tokens_.end() ? std::nullopt : std::optional(found->second);
}

int32_t Vocabulary::Require(std::string_view token, JsonView source) const {
  const std::optional<int32_t> id = IdOf(token);
  if (!id && source.ok()) source.Fail(InvalidArgument(Quoted(token), " is not in the vocabulary"));
  return id.value_or(0);
}

ByteTokens::ByteTokens(JsonView model, const Vocabulary& vocabulary) {
  ids_.fill(-1);
  if (!model["byte_fallback"].Bool(false)) return;
  for (int byte = 0; byte < 256; ++byte) {
    const std::string hex = absl::AsciiStrToUpper(absl::StrCat(absl::Hex(byte, absl::kZeroPad2)));
    ids_[byte] = vocabulary.IdOf(absl::StrCat("<0x", hex, ">")).value_or(-1);
  }
}

bool ByteTokens::CanSpell(std::string_view bytes) const {
  return std::ranges::all_of(bytes, [&](char byte) { return IdOf(byte) >= 0; });
}

std::unique_ptr<Model> ReadModel(JsonView json, Vocabulary& vocabulary) {
  if (const JsonView type = json["type"]; type.exists()) {
    constexpr std::array kReaders = {ReadBpe, ReadUnigram, ReadWordPiece, ReadWordLevel};
    return kReaders[type.OneOf({"BPE", "Unigram", "WordPiece", "WordLevel"})](json, vocabulary);
  }
  // Older files do not name the type.
  if (json["merges"].exists()) return ReadBpe(json, vocabulary);
  if (json["vocab"].is_array()) return ReadUnigram(json, vocabulary);
  if (json["continuing_subword_prefix"].exists()) return ReadWordPiece(json, vocabulary);
  return ReadWordLevel(json, vocabulary);
}

Status NoTokenFor(std::string_view text) {
  return InvalidArgument("the vocabulary has no token for ", Quoted(text),
                         ", and no unknown token");
}

}  // namespace runnel::text::tokenizers
