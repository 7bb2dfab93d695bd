// Python's methods of strings and dictionaries, and the global functions.

#include <algorithm>
#include <ctime>

#include <absl/strings/ascii.h>

#include "runnel/text/chat/builtins.h"
#include "runnel/text/chat/lexer.h"
#include "runnel/text/chat/operators.h"
#include "runnel/text/chat/printing.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::jinja {
namespace {

using tokenizers::CharacterSize;

constexpr size_t kNone = std::string_view::npos;

Value Strip(std::string_view text, const Call& call) {
  const Value characters = call.Bind({"chars"})[0];
  const bool left = call.name != "rstrip", right = call.name != "lstrip";
  if (characters.is<None>()) {
    if (left) text = StripLeft(text);
    return call.heap.NewString(right ? StripRight(text) : text);
  }
  const auto is_stripped = [&](size_t at) {
    call.heap.Spend(characters.text().size());
    return characters.text().find(text.substr(at, CharacterSize(text[at]))) != kNone;
  };
  while (left && !text.empty() && is_stripped(0)) text.remove_prefix(CharacterSize(text[0]));
  while (right && !text.empty() && is_stripped(tokenizers::PreviousCharacter(text, text.size())))
    text = text.substr(0, tokenizers::PreviousCharacter(text, text.size()));
  return call.heap.NewString(text);
}

// A limit on splits or replacements, which a negative number lifts.
uint64_t LimitOf(const Value& count) { return count.is<None>() ? UINT64_MAX : count.integer(); }

std::string_view NotEmpty(const Value& text, const Call& call) {
  if (text.text().empty()) Refuse(call.name, " with an empty string");
  call.heap.Spend(text.text().size());
  return text.text();
}

Value Split(std::string_view text, const Call& call) {
  const std::vector<Value> arguments = call.Bind({"sep", "maxsplit"});
  const uint64_t limit = LimitOf(arguments[1]);
  std::vector<Value> parts;
  if (arguments[0].is<None>()) {
    while (!(text = StripLeft(text)).empty()) {
      size_t size = parts.size() < limit ? 0 : text.size();
      while (size < text.size() && !StripLeft(text.substr(size, CharacterSize(text[size]))).empty())
        size += CharacterSize(text[size]);
      parts.push_back(call.heap.NewString(text.substr(0, size)));
      text.remove_prefix(size);
    }
    return call.heap.NewList(std::move(parts));
  }
  const std::string_view separator = NotEmpty(arguments[0], call);
  for (size_t at; parts.size() < limit && (at = FindText(text, separator)) != kNone;) {
    parts.push_back(call.heap.NewString(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  parts.push_back(call.heap.NewString(text));
  return call.heap.NewList(std::move(parts));
}

Value Replace(std::string_view text, const Call& call) {
  const std::vector<Value> arguments = call.Bind({"old", "new", "count"});
  const std::string_view old = NotEmpty(arguments[0], call);
  std::string result;
  for (size_t at, left = LimitOf(arguments[2]); left > 0 && (at = FindText(text, old)) != kNone;
       --left) {
    call.heap.Spend(Heap::kStep);
    result += text.substr(0, at);
    call.heap.Append(arguments[1].text(), result);
    text.remove_prefix(at + old.size());
  }
  return call.heap.NewString(std::move(result.append(text)));
}

bool HasAffix(std::string_view text, const Call& call) {
  const Value given = call.Bind({"affix"})[0];
  const auto has = [&](const Value& affix) {
    call.heap.Spend(Heap::kStep + affix.text().size());
    return call.name == "startswith" ? text.starts_with(affix.text())
                                     : text.ends_with(affix.text());
  };
  return given.is<const List*>() ? std::ranges::any_of(call.heap.ItemsOf(given), has) : has(given);
}

Value ChangeCase(std::string_view text, const Call& call) {
  call.Bind({});
  // Python's rules for other letters depend on their neighbours, and utf8proc lacks them.
  if (!std::ranges::all_of(text, tokenizers::IsAscii)) Refuse(call.name, " beyond ASCII");
  std::string result = absl::AsciiStrToLower(text);
  for (size_t i = 0; i < result.size() && call.name != "lower"; ++i) {
    if (i == 0 || call.name == "upper" ||
        (call.name == "title" && !absl::ascii_isalpha(text[i - 1])))
      result[i] = absl::ascii_toupper(result[i]);
  }
  return call.heap.NewString(std::move(result));
}

Value CallStringMethod(const Value& string, const Call& call) {
  const std::string_view name = call.name, text = string.text();
  if (name == "startswith" || name == "endswith") return HasAffix(text, call);
  call.heap.Spend(text.size());
  if (name == "strip" || name == "lstrip" || name == "rstrip") return Strip(text, call);
  if (name == "split") return Split(text, call);
  if (name == "replace") return Replace(text, call);
  if (name == "lower" || name == "upper" || name == "capitalize" || name == "title")
    return ChangeCase(text, call);
  if (name == "join") return ApplyFilter(call.Bind({"items"})[0], {name, call.heap, {string}});
  Refuse("the method ", name, " of a string");
}

Value CallDictMethod(const Dict& dict, const Call& call) {
  Heap& heap = call.heap;
  if (call.name == "get") {
    const std::vector<Value> arguments = call.Bind({"key", "default"});
    if (!arguments[0].is<String>()) return arguments[1];
    heap.Spend(arguments[0].text().size());
    const Value* found = dict.Find(arguments[0].text());
    return found ? *found : arguments[1];
  }
  if (call.name != "items" && call.name != "keys" && call.name != "values")
    Refuse("the method ", call.name, " of a dictionary");
  call.Bind({});
  std::vector<Value> items;
  for (const auto& [key, value] : dict.items()) {
    items.push_back(call.name == "values" ? value
                    : call.name == "keys"
                        ? heap.NewString(key)
                        : heap.NewList({heap.NewString(key), value}, List::kTuple));
  }
  return heap.NewList(std::move(items), List::kView);
}

Value Range(const Call& call) {
  // As in Jinja's sandbox.
  constexpr size_t kMaxRange = 100'000;
  const std::vector<Value> given = call.Bind({"start", "stop", "step"});
  const bool has_start = !given[1].is<None>();
  const int64_t stop = given[has_start].integer();
  const int64_t step = given[2].is<None>() ? 1 : given[2].integer();
  if (step == 0) Fail(InvalidArgument("a range's step is 0"));
  std::vector<Value> items;
  for (int64_t at = has_start ? given[0].integer() : 0; step > 0 ? at < stop : at > stop;) {
    if (items.size() == kMaxRange)
      Fail(ResourceExhausted("a range has more than ", kMaxRange, " numbers"));
    items.emplace_back(at);
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return call.heap.NewList(std::move(items), List::kView);
}

Value FormatNow(const Call& call) {
  const std::string format = TextOf(call.Bind({"format"})[0], call.heap);
  const std::time_t now = std::time(nullptr);
  std::tm local = {};
  localtime_r(&now, &local);
  char buffer[256];
  call.heap.Spend(sizeof buffer);
  const size_t size = std::strftime(buffer, sizeof buffer, format.c_str(), &local);
  if (size == 0 || !tokenizers::CheckUtf8({buffer, size}).ok())
    Refuse("the time format ", tokenizers::Quoted(format));
  return call.heap.NewString(std::string_view(buffer, size));
}

}  // namespace

std::vector<Value> Call::Bind(std::initializer_list<std::string_view> parameters) const {
  if (positional.size() > parameters.size())
    Refuse(name, " with more than ", parameters.size(), " arguments");
  std::vector<Value> values = positional;
  values.resize(parameters.size(), None());
  for (const auto& [keyword, value] : keywords) {
    const auto found = std::ranges::find(parameters, keyword);
    if (found == parameters.end()) Refuse("the argument ", keyword, " of ", name);
    values[found - parameters.begin()] = value;
  }
  return values;
}

Value CallMethod(const Value& object, const Call& call) {
  if (object.is<String>()) return CallStringMethod(object, call);
  if (object.mapping()) return CallDictMethod(*object.mapping(), call);
  if (object.is<Undefined>() || object.is<None>())
    Fail(InvalidArgument("cannot call ", call.name, " on ", object.type_name()));
  Refuse("the method ", call.name, " of ", object.type_name());
}

bool IsFunction(std::string_view name) {
  return name == "range" || name == "namespace" || name == "dict" || name == "raise_exception" ||
         name == "strftime_now";
}

Value CallFunction(const Call& call) {
  if (!IsFunction(call.name)) Refuse("the function ", call.name);
  if (call.name == "range") return Range(call);
  if (call.name == "strftime_now") return FormatNow(call);
  if (call.name == "raise_exception")
    Fail(InvalidArgument(TextOf(call.Bind({"message"})[0], call.heap)));
  if (!call.positional.empty()) Refuse(call.name, " with an unnamed argument");
  Dict* dict = call.heap.NewDict(call.name == "dict" ? Dict::kMapping : Dict::kNamespace);
  for (const auto& [key, value] : call.keywords) call.heap.Set(*dict, key, value);
  return dict;
}

}  // namespace runnel::text::jinja
