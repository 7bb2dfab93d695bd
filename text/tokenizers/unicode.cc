#include "runnel/text/tokenizers/unicode.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <utf8proc.h>

#include "runnel/core/base/errors.h"

namespace runnel::text::tokenizers {
namespace {

struct Sequence {
  size_t size;
  bool is_whole;
};

// The longest start of `bytes` that is, or could become, one character. utf8proc does not tell a
// cut character from a wrong one, so this follows table 3-7 of the Unicode standard.
Sequence FirstSequence(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0xC2 || lead > 0xF4) return {1, lead < 0x80};
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  const size_t wanted = CharacterSize(bytes[0]);
  size_t size = 1;
  for (; size < std::min(wanted, bytes.size()); ++size, low = 0x80, high = 0xBF) {
    const auto byte = static_cast<unsigned char>(bytes[size]);
    if (byte < low || byte > high) break;
  }
  return {size, size == wanted};
}

bool IsIn(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= first && category <= last;
}

struct ByteAlphabet {
  ByteAlphabet() {
    bytes.fill(-1);
    char32_t spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const char32_t character = is_printable ? byte : spare++;
      AppendCharacter(character, characters[byte]);
      bytes[character] = byte;
    }
  }

  std::array<std::string, 256> characters;
  std::array<int, 512> bytes;
};

const ByteAlphabet& Alphabet() {
  static const ByteAlphabet& alphabet = *new ByteAlphabet;
  return alphabet;
}

}  // namespace

char32_t CharacterAt(std::string_view text, size_t at) {
  if (IsAscii(text[at])) return text[at];
  utf8proc_int32_t character = 0;
  utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at), text.size() - at,
                   &character);
  return character;
}

size_t CountCharacters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, IsContinuation);
}

void AppendCharacter(char32_t character, std::string& text) {
  utf8proc_uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(character, bytes));
}

Status CheckUtf8(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (IsAscii(bytes[at])) continue;
    const Sequence sequence = FirstSequence(bytes.substr(at));
    if (!sequence.is_whole) return InvalidArgument("the text is not UTF-8 at byte ", at);
    at += sequence.size - 1;
  }
  return OkStatus();
}

size_t AppendRepaired(std::string_view bytes, bool is_last, std::string& text) {
  size_t at = 0;
  while (at < bytes.size()) {
    const auto [size, is_whole] = FirstSequence(bytes.substr(at));
    if (!is_whole && !is_last && at + size == bytes.size()) break;
    text += is_whole ? bytes.substr(at, size) : kReplacementCharacter;
    at += size;
  }
  return at;
}

bool IsWhitespace(char32_t character) {
  if (character < 0x80) return character == ' ' || (character >= '\t' && character <= '\r');
  return character == 0x85 || IsIn(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool IsPunctuation(char32_t character) {
  if (character < 0x80) return absl::ascii_ispunct(character);
  return IsIn(character, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool IsNumeric(char32_t character) {
  return IsIn(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

size_t SkipWhitespace(std::string_view text, size_t begin) {
  while (begin < text.size() && IsWhitespace(CharacterAt(text, begin)))
    begin += CharacterSize(text[begin]);
  return begin;
}

size_t SkipWhitespaceBack(std::string_view text, size_t end) {
  while (end > 0 && IsWhitespace(CharacterAt(text, PreviousCharacter(text, end))))
    end = PreviousCharacter(text, end);
  return end;
}

std::string_view CharacterOfByte(char byte) {
  return Alphabet().characters[static_cast<unsigned char>(byte)];
}

int ByteOf(char32_t character) { return character < 512 ? Alphabet().bytes[character] : -1; }

std::string Quoted(std::string_view text) {
  constexpr size_t kMostShown = 80;
  std::string shown;
  AppendRepaired(text.substr(0, kMostShown), /*is_last=*/false, shown);
  return absl::StrCat("\"", absl::Utf8SafeCEscape(shown),
                      text.size() > kMostShown ? "...\"" : "\"");
}

}  // namespace runnel::text::tokenizers
