#include "runnel/text/tokenizers/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

constexpr size_t kMaxPatternBytes = 8192;

template <auto kFree>
struct Freed {
  void operator()(auto* pointer) const { kFree(pointer); }
};

std::string MessageOf(int code) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(code, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

// The size of what starts `rest` if the two libraries give it different meanings, or else 0.
size_t AmbiguousSize(std::string_view rest, bool in_class) {
  if (in_class) {
    return rest.starts_with("||") || rest.starts_with("--") || rest.starts_with("~~") ? 2 : 0;
  }
  if (rest.starts_with("(*")) return 2;
  if (rest.starts_with("(?")) {
    const size_t flags = std::min(rest.find_first_not_of("imsx-", 2), rest.size());
    return rest.substr(0, flags).find_first_of("ms") != std::string_view::npos ? flags : 0;
  }
  if (rest.starts_with('{')) {
    const size_t end = std::min(rest.find_first_not_of("0123456789,", 1), rest.size());
    if (rest.substr(end).starts_with("}+")) return end + 2;
  }
  return 0;
}

StatusOr<std::string> ForPcre2(std::string_view expression) {
  constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}])";
  std::string out;
  int classes = 0;
  for (size_t at = 0; at < expression.size(); ++at) {
    const std::string_view rest = expression.substr(at);
    const char escaped = rest.size() > 1 && rest[0] == '\\' ? rest[1] : '\0';
    const bool is_foreign = std::string_view("hHvVKGQE").find(escaped) != std::string_view::npos;
    if (const size_t size = is_foreign ? 2 : AmbiguousSize(rest, classes > 0))
      return Unimplemented(rest.substr(0, size), " in a regular expression is not supported");
    if (escaped == 's' || escaped == 'S') {
      // PCRE2's own \s includes U+180E, and its \w lacks most marks.
      out += escaped == 's' ? R"(\p{White_Space})" : R"(\P{White_Space})";
    } else if (escaped == 'w' || escaped == 'W') {
      // Oniguruma counts Latin-1's numerals, but only outside brackets.
      absl::StrAppend(&out, escaped == 'w' ? "[" : "[^", classes > 0 ? "" : "¹²³¼½¾", kWord);
    } else {
      out += rest.substr(0, escaped ? 2 : 1);
    }
    at += escaped != 0;
    if (rest[0] == '[') ++classes;
    if (rest[0] == ']' && classes > 0) --classes;
  }
  return out;
}

}  // namespace

struct Pattern::Compiled {
  std::unique_ptr<pcre2_code, Freed<pcre2_code_free>> code;
};

StatusOr<Pattern> Pattern::Regex(std::string_view expression) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string source, ForPcre2(expression));
  constexpr uint32_t kOptions =
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C | PCRE2_ALT_EXTENDED_CLASS;
  int error = 0;
  PCRE2_SIZE error_at = 0;
  auto compiled = std::make_shared<Compiled>();
  compiled->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                     kOptions, &error, &error_at, nullptr));
  if (!compiled->code)
    return InvalidArgument("the regular expression ", Quoted(expression), ": ", MessageOf(error));
  // Where this fails, PCRE2 interprets the expression.
  pcre2_jit_compile(compiled->code.get(), PCRE2_JIT_COMPLETE);
  Pattern pattern;
  pattern.regex_ = std::move(compiled);
  return pattern;
}

Pattern Pattern::Read(JsonView json) {
  json.AllowOnly({"String", "Regex"});
  const bool is_regex = json["Regex"].exists();
  const std::string_view text = json[is_regex ? "Regex" : "String"].String();
  if (text.empty() || text.size() > kMaxPatternBytes)
    json.Fail(InvalidArgument("must have from 1 to ", kMaxPatternBytes, " bytes"));
  if (!json.ok()) return Pattern();
  if (!is_regex) return Pattern(text);
  const StatusOr<Pattern> pattern = Regex(text);
  json.Fail(pattern.status());
  return pattern.ok() ? *pattern : Pattern();
}

Status Pattern::FindAll(std::string_view text, std::vector<Offsets>& matches) const {
  if (text.empty()) return OkStatus();
  const auto add = [&](size_t begin, size_t end) {
    matches.push_back({static_cast<int32_t>(begin), static_cast<int32_t>(end)});
  };
  if (!regex_) {
    if (literal_.empty()) return OkStatus();
    for (size_t at = 0; (at = text.find(literal_, at)) != text.npos; at += literal_.size())
      add(at, at + literal_.size());
    return OkStatus();
  }
  thread_local const std::unique_ptr<pcre2_match_data, Freed<pcre2_match_data_free>> data(
      pcre2_match_data_create(1, nullptr));
  if (!data) return ResourceExhausted("out of memory");
  const PCRE2_SIZE* found = pcre2_get_ovector_pointer(data.get());
  size_t last_end = text.npos;
  for (size_t at = 0; at <= text.size();) {
    const int result = pcre2_match(regex_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                   text.size(), at, PCRE2_NO_UTF_CHECK, data.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) return ResourceExhausted("a regular expression gave up: ", MessageOf(result));
    // An empty match does not count where another has just ended.
    if (found[1] != last_end) add(found[0], found[1]);
    at = last_end = found[1];
    if (at == text.size()) break;
    if (found[0] == found[1]) at += CharacterSize(text[at]);
  }
  return OkStatus();
}

}  // namespace runnel::text::tokenizers
