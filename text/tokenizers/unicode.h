// UTF-8 and classes of characters. A text must be valid UTF-8 unless a function says otherwise.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel::text::tokenizers {

inline constexpr std::string_view kReplacementCharacter = "\uFFFD";

inline bool IsAscii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }
inline bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// The size of the character that starts with this byte.
inline size_t CharacterSize(char lead) {
  const auto byte = static_cast<unsigned char>(lead);
  return byte < 0x80 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

// Where the character before `end` starts.
inline size_t PreviousCharacter(std::string_view text, size_t end) {
  while (IsContinuation(text[--end])) {
  }
  return end;
}

char32_t CharacterAt(std::string_view text, size_t at);
size_t CountCharacters(std::string_view text);
void AppendCharacter(char32_t character, std::string& text);

// Takes any bytes.
Status CheckUtf8(std::string_view bytes);

// Appends any bytes, with U+FFFD for each maximal part that is not UTF-8. Unless `is_last`, it
// leaves out a character that more bytes may complete. Returns how many bytes it took.
size_t AppendRepaired(std::string_view bytes, bool is_last, std::string& text);

bool IsWhitespace(char32_t character);
// Includes ASCII's symbols, such as $ and +.
bool IsPunctuation(char32_t character);
bool IsNumeric(char32_t character);

// Where the whitespace that starts at `begin` ends, and where that before `end` starts.
size_t SkipWhitespace(std::string_view text, size_t begin);
size_t SkipWhitespaceBack(std::string_view text, size_t end);

// GPT-2 writes each byte as a printable character. ByteOf gives -1 for any other character.
std::string_view CharacterOfByte(char byte);
int ByteOf(char32_t character);

// For a message: in quotes, escaped, and cut if it is long.
std::string Quoted(std::string_view text);

}  // namespace runnel::text::tokenizers
