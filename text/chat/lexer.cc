#include "runnel/text/chat/lexer.h"

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "runnel/text/chat/value.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::jinja {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool IsSpaceAt(std::string_view text, size_t at) {
  const char32_t c = tokenizers::CharacterAt(text, at);
  return tokenizers::IsWhitespace(c) || (c >= 0x1C && c <= 0x1F);
}

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Token> Run() {
    while (!rest_.empty()) {
      ReadText();
      if (!rest_.empty()) ReadTag();
    }
    Add(Token::kEnd, "the end");
    return std::move(tokens_);
  }

 private:
  [[noreturn]] void Error(std::string_view message) const {
    Fail(InvalidArgument("line ", line_, ": ", message));
  }

  void Add(Token::Kind kind, std::string_view text) {
    tokens_.push_back({kind, std::string(text), line_});
  }

  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    if (!taken.empty()) starts_line_ = taken.back() == '\n';
    return taken;
  }

  bool TakeIf(std::string_view prefix) {
    return rest_.starts_with(prefix) && !Take(prefix.size()).empty();
  }

  void SkipSpaces() { Take(rest_.size() - StripLeft(rest_).size()); }
  char At(size_t at) const { return at < rest_.size() ? rest_[at] : '\0'; }

  void ReadText() {
    size_t size = rest_.find('{');
    while (size != kNone && At(size + 1) != '{' && At(size + 1) != '%' && At(size + 1) != '#')
      size = rest_.find('{', size + 1);
    const bool started_line = starts_line_;
    std::string_view text = Take(size);
    if (At(2) == '-') {
      text = StripRight(text);
    } else if (!rest_.empty() && At(1) != '{' && At(2) != '+') {
      const size_t last_line = text.rfind('\n') + 1;
      if ((last_line > 0 || started_line) && StripLeft(text.substr(last_line)).empty())
        text = text.substr(0, last_line);
    }
    if (!text.empty()) Add(Token::kText, text);
  }

  void ReadTag() {
    const std::string_view opening = Take(2);
    if (!TakeIf("-")) TakeIf("+");
    if (opening == "{#") {
      const size_t end = rest_.find("#}");
      if (end == kNone) Error("a comment is never closed");
      Take(end > 0 && (At(end - 1) == '-' || At(end - 1) == '+') ? end - 1 : end);
      TakeClosing("#}");
      return;
    }
    Add(Token::kSymbol, opening);
    const std::string_view closing = opening == "{{" ? "}}" : "%}";
    // Within braces, }} closes two dictionaries.
    int braces = 0;
    for (SkipSpaces(); braces > 0 || !TakeClosing(closing); SkipSpaces()) {
      braces += (At(0) == '{') - (At(0) == '}');
      ReadToken();
    }
    Add(Token::kSymbol, closing);
  }

  bool TakeClosing(std::string_view closing) {
    const char sign = At(0) == '-' || (At(0) == '+' && closing != "}}") ? At(0) : '\0';
    if (!rest_.substr(sign != 0).starts_with(closing)) return false;
    Take(sign ? 3 : 2);
    if (sign == '-') SkipSpaces();
    if (!sign && closing != "}}") TakeIf("\n");
    return true;
  }

  void ReadToken() {
    if (rest_.empty()) Error("a tag is never closed");
    if (absl::ascii_isdigit(At(0))) return Add(Token::kNumber, Take(NumberSize()));
    if (IsNameCharacter(At(0))) {
      return Add(Token::kName,
                 Take(std::ranges::find_if_not(rest_, IsNameCharacter) - rest_.begin()));
    }
    if (At(0) == '\'' || At(0) == '"') return Add(Token::kString, ReadString());
    for (const std::string_view symbol : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (TakeIf(symbol)) return Add(Token::kSymbol, symbol);
    }
    if (std::string_view("+-*/%~<>=()[]{}.,:|").find(At(0)) == kNone)
      Error("unexpected " + tokenizers::Quoted(rest_.substr(0, tokenizers::CharacterSize(At(0)))));
    Add(Token::kSymbol, Take(1));
  }

  size_t NumberSize() const {
    const auto digits_end = [&](size_t at) {
      return std::min(rest_.find_first_not_of("0123456789", at), rest_.size());
    };
    size_t size = digits_end(0);
    // As in `rows.0.1`.
    if (tokens_.back().kind == Token::kSymbol && tokens_.back().text == ".") return size;
    if (At(size) == '.' && absl::ascii_isdigit(At(size + 1))) size = digits_end(size + 1);
    const size_t exponent = size + (At(size + 1) == '-' || At(size + 1) == '+' ? 2 : 1);
    const bool has_exponent =
        absl::ascii_tolower(At(size)) == 'e' && absl::ascii_isdigit(At(exponent));
    return has_exponent ? digits_end(exponent) : size;
  }

  std::string ReadString() {
    const std::string_view quote = Take(1);
    std::string text;
    while (!TakeIf(quote)) {
      if (rest_.empty()) Error("a string is never closed");
      if (TakeIf("\\")) {
        ReadEscape(text);
      } else {
        text += Take(1);
      }
    }
    return text;
  }

  void ReadEscape(std::string& text) {
    constexpr std::string_view kLetters = "abfnrtv\\'\"", kMeanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = At(0);
    const size_t octal = std::min(rest_.substr(0, 3).find_first_not_of("01234567"), size_t{3});
    const size_t hex = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (kLetters.find(letter) != kNone) {
      text += kMeanings[kLetters.find(Take(1))];
    } else if (hex > 0 || octal > 0) {
      if (hex > 0) Take(1);
      const std::string_view digits = Take(hex + octal);
      const char* end = digits.data() + digits.size();
      uint32_t c = 0;
      if (std::from_chars(std::to_address(digits.begin()), end, c, hex > 0 ? 16 : 8).ptr != end ||
          c > 0x10FFFF || (c >= 0xD800 && c < 0xE000)) {
        Error("an escape in a string is no character");
      }
      tokenizers::AppendCharacter(c, text);
    } else if (letter == 'N') {
      Refuse("the escape \\N");
    } else if (!TakeIf("\n")) {
      text += '\\';
    }
  }

  std::string_view rest_;
  int line_ = 1;
  bool starts_line_ = true;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view source) {
  std::string lines = absl::StrReplaceAll(source, {{"\r\n", "\n"}, {"\r", "\n"}});
  if (lines.ends_with('\n')) lines.pop_back();
  return Lexer(lines).Run();
}

std::string_view StripLeft(std::string_view text) {
  while (!text.empty() && IsSpaceAt(text, 0))
    text.remove_prefix(tokenizers::CharacterSize(text[0]));
  return text;
}

std::string_view StripRight(std::string_view text) {
  while (!text.empty() && IsSpaceAt(text, tokenizers::PreviousCharacter(text, text.size())))
    text = text.substr(0, tokenizers::PreviousCharacter(text, text.size()));
  return text;
}

}  // namespace runnel::text::jinja
