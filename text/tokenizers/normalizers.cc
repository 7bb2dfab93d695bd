#include "runnel/text/tokenizers/normalizers.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <utf8proc.h>

#include "runnel/text/tokenizers/characters_map.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

// Appends what a character becomes.
using CharacterRule = void (*)(char32_t character, std::string& out);

void AddRule(CharacterRule rule, Steps& steps) {
  std::array<bool, 256> is_kept = {};
  for (char32_t c = 0; c < 0x80; ++c) {
    std::string result;
    rule(c, result);
    is_kept[c] = result == std::string(1, static_cast<char>(c));
  }
  steps.AddRewrite([=](std::string_view piece, Rewriter& out) {
    std::string result;
    size_t done = 0;
    for (size_t at = 0; at < piece.size(); at += CharacterSize(piece[at])) {
      if (is_kept[static_cast<unsigned char>(piece[at])]) continue;
      result.clear();
      rule(CharacterAt(piece, at), result);
      out.Copy(done, at);
      out.Put(result, at);
      done = at + CharacterSize(piece[at]);
    }
    out.Copy(done, piece.size());
    return OkStatus();
  });
}

bool IsInAny(char32_t c, std::initializer_list<std::pair<char32_t, char32_t>> ranges) {
  return std::ranges::any_of(ranges,
                             [c](auto each) { return c >= each.first && c <= each.second; });
}

void Lowercase(char32_t c, std::string& out) {
  AppendCharacter(utf8proc_tolower(c), out);
  // The one letter whose lower case is two characters.
  if (c == U'İ') out += "\u0307";
}

void DropMarks(char32_t c, std::string& out) {
  const utf8proc_category_t category = utf8proc_category(c);
  if (category < UTF8PROC_CATEGORY_MN || category > UTF8PROC_CATEGORY_ME) AppendCharacter(c, out);
}

void DropNonspacingMarks(char32_t c, std::string& out) {
  if (utf8proc_category(c) != UTF8PROC_CATEGORY_MN) AppendCharacter(c, out);
}

void CleanForBert(char32_t c, std::string& out) {
  const bool is_control = utf8proc_category(c) >= UTF8PROC_CATEGORY_CC;
  if (c == 0xFFFD || (is_control && c != '\t' && c != '\n' && c != '\r')) return;
  AppendCharacter(IsWhitespace(c) ? ' ' : c, out);
}

void SpaceOutIdeographs(char32_t c, std::string& out) {
  const bool is_ideograph = IsInAny(c, {{0x3400, 0x4DBF},
                                        {0x4E00, 0x9FFF},
                                        {0xF900, 0xFAFF},
                                        {0x20000, 0x2A6DF},
                                        {0x2A700, 0x2B81F},
                                        {0x2B920, 0x2CEAF},
                                        {0x2F800, 0x2FA1F}});
  if (is_ideograph) out += ' ';
  AppendCharacter(c, out);
  if (is_ideograph) out += ' ';
}

void CleanForNmt(char32_t c, std::string& out) {
  constexpr std::u32string_view kSpaces =
      U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
  if (kSpaces.find(c) != kSpaces.npos) {
    out += ' ';
  } else if (!IsInAny(c, {{0x01, 0x1F}, {0x7F, 0x7F}, {0x8F, 0x8F}, {0x9F, 0x9F}})) {
    AppendCharacter(c, out);
  }
}

int CombiningClass(utf8proc_int32_t c) { return utf8proc_get_property(c)->combining_class; }

// One of Unicode's normal forms. utf8proc's function for whole strings would lose the offsets, and
// takes quadratic time to order a long run of marks.
class NormalForm {
 public:
  NormalForm(bool composes, bool is_compatible)
      : composes_(composes),
        options_(static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE |
                                                (is_compatible ? UTF8PROC_COMPAT : 0))) {}

  Status operator()(std::string_view piece, Rewriter& out) const {
    Run run;
    std::string bytes;
    for (size_t at = 0; at < piece.size();) {
      size_t begin = std::find_if_not(piece.begin() + at, piece.end(), IsAscii) - piece.begin();
      const size_t end = std::find_if(piece.begin() + begin, piece.end(), IsAscii) - piece.begin();
      // The ASCII letter before a run may take one of its marks.
      if (begin > at && begin < end) --begin;
      out.Copy(at, begin);
      Decompose(piece, begin, end, run);
      if (composes_) Compose(run);
      for (size_t i = 0; i < run.characters.size(); ++i) {
        bytes.clear();
        AppendCharacter(run.characters[i], bytes);
        out.Put(bytes, run.sources[i]);
      }
      at = end;
    }
    return OkStatus();
  }

 private:
  struct Run {
    std::vector<utf8proc_int32_t> characters;
    // These stay in order when marks change places.
    std::vector<size_t> sources;
  };

  void Decompose(std::string_view piece, size_t begin, size_t end, Run& run) const {
    auto& [characters, sources] = run;
    characters.clear();
    sources.clear();
    for (size_t at = begin; at < end; at += CharacterSize(piece[at])) {
      // Unicode promises at most 18.
      utf8proc_int32_t parts[32];
      const auto count = utf8proc_decompose_char(CharacterAt(piece, at), parts, std::size(parts),
                                                 options_, nullptr);
      characters.insert(characters.end(), parts, parts + count);
      sources.resize(characters.size(), at);
    }
    for (auto marks = characters.begin(); marks != characters.end();) {
      marks = std::find_if(marks, characters.end(), CombiningClass);
      const auto marks_end = std::find_if_not(marks, characters.end(), CombiningClass);
      if (marks_end - marks > 1) std::ranges::stable_sort(marks, marks_end, {}, CombiningClass);
      marks = marks_end;
    }
  }

  static void Compose(Run& run) {
    constexpr auto kCompose = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    auto& [characters, sources] = run;
    size_t kept = 0, starter = 0;
    for (size_t i = 0; i < characters.size(); ++i) {
      const int rank = CombiningClass(characters[i]);
      if (kept > 0 && (starter == kept - 1 || CombiningClass(characters[kept - 1]) < rank)) {
        utf8proc_int32_t pair[] = {characters[starter], characters[i]};
        if (utf8proc_normalize_utf32(pair, 2, kCompose) == 1) {
          characters[starter] = pair[0];
          continue;
        }
      }
      if (rank == 0) starter = kept;
      characters[kept] = characters[i];
      sources[kept++] = sources[i];
    }
    characters.resize(kept);
  }

  bool composes_;
  utf8proc_option_t options_;
};

void AddBert(JsonView json, Steps& steps) {
  json.AllowOnly({"clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool lowercase = json["lowercase"].Bool();
  if (json["clean_text"].Bool()) AddRule(CleanForBert, steps);
  if (json["handle_chinese_chars"].Bool()) AddRule(SpaceOutIdeographs, steps);
  if (json["strip_accents"].Bool(lowercase)) {
    steps.AddRewrite(NormalForm(/*composes=*/false, /*is_compatible=*/false));
    AddRule(DropNonspacingMarks, steps);
  }
  if (lowercase) AddRule(Lowercase, steps);
}

void AddStrip(JsonView json, Steps& steps) {
  json.AllowOnly({"strip_left", "strip_right"});
  const bool left = json["strip_left"].Bool(), right = json["strip_right"].Bool();
  steps.AddRewrite([=](std::string_view piece, Rewriter& out) {
    const size_t begin = left ? SkipWhitespace(piece, 0) : 0;
    const size_t end = right ? SkipWhitespaceBack(piece, piece.size()) : piece.size();
    out.Copy(begin, std::max(begin, end));
    return OkStatus();
  });
}

void AddReplace(JsonView json, Steps& steps) {
  json.AllowOnly({"pattern", "content"});
  steps.AddRewrite(
      [pattern = Pattern::Read(json["pattern"]), content = std::string(json["content"].String())](
          std::string_view piece, Rewriter& out) { return Replace(pattern, content, piece, out); });
}

void AddPrepend(JsonView json, Steps& steps) {
  json.AllowOnly({"prepend"});
  steps.AddRewrite(
      [prefix = std::string(json["prepend"].String())](std::string_view piece, Rewriter& out) {
        out.Put(prefix, 0);
        out.Copy(0, piece.size());
        return OkStatus();
      });
}

void AddPrecompiled(JsonView json, Steps& steps) {
  json.AllowOnly({"precompiled_charsmap"});
  const JsonView encoded = json["precompiled_charsmap"];
  StatusOr<CharactersMap> map = CharactersMap::FromBase64(encoded.String());
  encoded.Fail(map.status());
  if (map.ok()) steps.AddRewrite(std::move(*map));
}

void AddWithoutSettings(JsonView json, Steps& steps) {
  const std::string_view type = json["type"].String();
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps.AddRewrite(NormalForm(type.ends_with('C'), type.starts_with("NFK")));
  } else if (type == "Lowercase") {
    AddRule(Lowercase, steps);
  } else if (type == "StripAccents") {
    AddRule(DropMarks, steps);
  } else if (type == "Nmt") {
    AddRule(CleanForNmt, steps);
  } else if (type == "ByteLevel") {
    steps.AddRewrite(WriteBytesAsCharacters);
  } else {
    json["type"].Refuse();
  }
  json.AllowOnly({});
}

}  // namespace

Status Replace(const Pattern& pattern, std::string_view content, std::string_view piece,
               Rewriter& out) {
  std::vector<Offsets> matches;
  RUNNEL_RETURN_IF_ERROR(pattern.FindAll(piece, matches));
  size_t done = 0;
  for (const Offsets match : matches) {
    out.Copy(done, match.begin);
    out.Put(content, std::max(match.end - 1, 0));
    done = match.end;
  }
  out.Copy(done, piece.size());
  return OkStatus();
}

Status WriteBytesAsCharacters(std::string_view piece, Rewriter& out) {
  size_t done = 0;
  for (size_t at = 0; at < piece.size(); ++at) {
    if (IsAscii(piece[at]) && piece[at] > ' ' && piece[at] <= '~') continue;
    if (done < at) out.Copy(done, at);
    out.Put(CharacterOfByte(piece[at]), at);
    done = at + 1;
  }
  out.Copy(done, piece.size());
  return OkStatus();
}

Steps ReadNormalizer(JsonView json) {
  Steps steps;
  for (const JsonView each : FlattenSequence(json, "normalizers")) {
    const std::string_view type = each["type"].String();
    const auto add = type == "BertNormalizer" ? AddBert
                     : type == "Strip"        ? AddStrip
                     : type == "Replace"      ? AddReplace
                     : type == "Prepend"      ? AddPrepend
                     : type == "Precompiled"  ? AddPrecompiled
                                              : AddWithoutSettings;
    add(each, steps);
  }
  return steps;
}

}  // namespace runnel::text::tokenizers
