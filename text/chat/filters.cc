// Jinja's filters and tests.

#include <algorithm>
#include <cmath>
#include <map>

#include <absl/strings/numbers.h>
#include <utf8proc.h>

#include "runnel/text/chat/builtins.h"
#include "runnel/text/chat/operators.h"
#include "runnel/text/chat/printing.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::jinja {
namespace {

bool IsGenerator(const Value& value) {
  return value.is<const List*>() && std::get<const List*>(value)->kind == List::kGenerator;
}

Value AsString(const Value& value, Heap& heap) {
  return value.is<String>() ? value : heap.NewString(TextOf(value, heap));
}

// Follows a path such as "function.name".
Value Follow(Value item, const Value& path, Heap& heap) {
  if (path.is<None>()) return item;
  if (!path.is<String>()) return ItemOf(item, path, heap);
  const Value steps = CallMethod(path, {"split", heap, {heap.NewString(std::string("."))}});
  for (const Value& step : heap.ItemsOf(steps)) item = ItemOf(item, step, heap);
  return item;
}

// The call that `call` names in its argument `at`, with the arguments after that.
Call Inner(const Call& call, size_t at) {
  if (call.positional.size() <= at) Fail(InvalidArgument(call.name, " lacks an argument"));
  return {call.positional[at].text(),
          call.heap,
          {call.positional.begin() + at + 1, call.positional.end()},
          call.keywords};
}

// Jinja takes any false value for an empty list here.
const std::vector<Value>& ItemsOrNone(const Value& input, const Call& call) {
  const std::vector<Value>& items = call.heap.ItemsOf(input.IsTrue() ? input : Value());
  call.heap.Spend(items.size(), Heap::kStep * (2 + call.positional.size() + call.keywords.size()));
  return items;
}

Value Select(const Value& input, const Call& call) {
  const size_t by_attribute = call.name.ends_with("attr");
  if (call.positional.size() < by_attribute) Fail(InvalidArgument(call.name, " lacks an argument"));
  std::vector<Value> kept;
  for (const Value& item : ItemsOrNone(input, call)) {
    const Value judged = by_attribute ? Follow(item, call.positional[0], call.heap) : item;
    const bool holds = call.positional.size() == by_attribute
                           ? judged.IsTrue()
                           : ApplyTest(judged, Inner(call, by_attribute));
    if (holds == call.name.starts_with("select")) kept.push_back(item);
  }
  return call.heap.NewList(std::move(kept), List::kGenerator);
}

Value Map(const Value& input, const Call& call) {
  std::vector<Value> results;
  for (const Value& item : ItemsOrNone(input, call)) {
    if (call.positional.empty()) {
      const std::vector<Value> arguments = call.Bind({"attribute", "default"});
      const Value found = Follow(item, arguments[0], call.heap);
      results.push_back(found.is<Undefined>() && !arguments[1].is<None>() ? arguments[1] : found);
    } else {
      if (call.positional[0].text() == "map") Refuse("mapping the filter map");
      results.push_back(ApplyFilter(item, Inner(call, 0)));
    }
  }
  return call.heap.NewList(std::move(results), List::kGenerator);
}

Value Join(const Value& input, const Call& call) {
  const std::vector<Value> arguments = call.Bind({"d", "attribute"});
  const std::vector<Value>& items = call.heap.ItemsOf(input);
  call.heap.Spend(items.size(), Heap::kStep);
  std::string text;
  for (const Value& item : items) {
    if (&item != items.data() && !arguments[0].is<None>())
      AppendText(arguments[0], call.heap, text);
    AppendText(Follow(item, arguments[1], call.heap), call.heap, text);
  }
  return call.heap.NewString(std::move(text));
}

Value Default(const Value& input, const Call& call) {
  const bool if_false = call.Bind({"default_value", "boolean"})[1].IsTrue();
  if (if_false ? input.IsTrue() : !input.is<Undefined>()) return input;
  Call filled = call;
  if (filled.positional.empty()) filled.positional = {call.heap.NewString(std::string())};
  return filled.Bind({"default_value", "boolean"})[0];
}

// The arguments are those that `transformers` gives this filter.
Value Json(const Value& input, const Call& call) {
  Heap& heap = call.heap;
  const std::vector<Value> given = call.Bind({"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style = {.escapes_unicode = given[0].IsTrue(), .sorts_keys = given[3].IsTrue()};
  if (const Value& indent = given[1]; !indent.is<None>()) {
    const Value space = heap.NewString(std::string(" "));
    style.indent = TextOf(indent.is<String>() ? indent : Calculate("*", space, indent, heap), heap);
    style.after_item = ",";
  }
  if (!given[2].is<None>()) {
    const std::vector<Value>& separators = heap.ItemsOf(given[2]);
    if (separators.size() != 2) Fail(InvalidArgument("tojson takes two separators"));
    style.after_item = TextOf(separators[0], heap);
    style.after_key = TextOf(separators[1], heap);
  }
  return heap.NewString(ToJson(input, style, heap));
}

int64_t Length(const Value& input, Heap& heap) {
  if (IsGenerator(input)) Fail(InvalidArgument("a generator has no length"));
  if (input.mapping()) return std::ssize(input.mapping()->items());
  if (!input.is<String>()) return std::ssize(heap.ItemsOf(input));
  heap.Spend(input.text().size());
  return static_cast<int64_t>(tokenizers::CountCharacters(input.text()));
}

Value Reverse(const Value& input, Heap& heap) {
  if (input.is<String>()) return SliceOf(input, None(), None(), int64_t{-1}, heap);
  const std::vector<Value>& items = heap.ItemsOf(input);
  return heap.NewList({items.rbegin(), items.rend()}, List::kGenerator);
}

Value Items(const Value& input, Heap& heap) {
  if (input.is<Undefined>()) return heap.NewList({}, List::kGenerator);
  if (!input.mapping()) Fail(InvalidArgument("cannot take the items of ", input.type_name()));
  return heap.NewList(heap.ItemsOf(CallMethod(input, {"items", heap})), List::kGenerator);
}

// By key, whatever its case.
Value SortedItems(const Value& input, Heap& heap) {
  if (!input.mapping()) Fail(InvalidArgument("cannot sort the items of ", input.type_name()));
  std::multimap<std::u32string, Value> sorted;
  for (const auto& [key, value] : input.mapping()->items()) {
    heap.Spend(key.size(), sizeof(char32_t));
    std::u32string lower;
    for (size_t at = 0; at < key.size(); at += tokenizers::CharacterSize(key[at]))
      lower += static_cast<char32_t>(utf8proc_tolower(tokenizers::CharacterAt(key, at)));
    sorted.emplace(std::move(lower), heap.NewList({heap.NewString(key), value}, List::kTuple));
  }
  std::vector<Value> items;
  for (const auto& [key, item] : sorted) items.push_back(item);
  return heap.NewList(std::move(items));
}

// What is no number gives 0.
double ToFloat(const Value& input, Heap& heap) {
  if (input.is_number() || input.is<Undefined>()) return input.number();
  if (!input.is<String>()) return 0;
  heap.Spend(input.text().size());
  double number = 0;
  return absl::SimpleAtod(input.text(), &number) ? number : 0;
}

int64_t ToInteger(const Value& input, Heap& heap) {
  if (input.is_integer()) return input.integer();
  const double number = ToFloat(input, heap);
  if (!(std::abs(number) < 0x1p53)) Refuse("the filter int beyond 2^53");
  return static_cast<int64_t>(number);
}

Value ApplyPlainFilter(const Value& input, std::string_view name, Heap& heap) {
  if (name == "length" || name == "count") return Length(input, heap);
  if (name == "string") return AsString(input, heap);
  if (name == "safe") return String{std::get<String>(AsString(input, heap)).text, true};
  if (name == "list") return heap.NewList(heap.ItemsOf(input));
  if (name == "reverse") return Reverse(input, heap);
  if (name == "items") return Items(input, heap);
  if (name == "dictsort") return SortedItems(input, heap);
  if (name == "int") return ToInteger(input, heap);
  if (name == "float") return ToFloat(input, heap);
  if (name != "first" && name != "last") Refuse("the filter ", name);
  const std::vector<Value>& items = heap.ItemsOf(input);
  return items.empty() ? Value() : name == "first" ? items.front() : items.back();
}

bool ApplyPlainTest(const Value& input, std::string_view name) {
  const bool is_iterable =
      input.is<String>() || input.is<const List*>() || input.mapping() || input.is<Undefined>();
  if (name == "defined" || name == "undefined") return input.is<Undefined>() != (name == "defined");
  if (name == "none") return input.is<None>();
  if (name == "string") return input.is<String>();
  if (name == "number") return input.is_number();
  if (name == "integer") return input.is<int64_t>();
  if (name == "float") return input.is<double>();
  if (name == "boolean") return input.is<bool>();
  if (name == "true" || name == "false")
    return input.is<bool>() && input.IsTrue() == (name == "true");
  if (name == "mapping") return input.mapping();
  if (name == "iterable") return is_iterable;
  if (name == "sequence") return is_iterable && !IsGenerator(input);
  if (name == "odd" || name == "even") return (input.integer() % 2 != 0) == (name == "odd");
  Refuse("the test ", name);
}

}  // namespace

Value ApplyFilter(const Value& input, const Call& call) {
  const std::string_view name = call.name;
  if (name == "trim" || name == "replace" || name == "lower" || name == "upper" ||
      name == "capitalize") {
    return CallMethod(AsString(input, call.heap),
                      {name == "trim" ? "strip" : name, call.heap, call.positional, call.keywords});
  }
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr")
    return Select(input, call);
  if (name == "map") return Map(input, call);
  if (name == "join") return Join(input, call);
  if (name == "default" || name == "d") return Default(input, call);
  if (name == "tojson") return Json(input, call);
  Value result = ApplyPlainFilter(input, name, call.heap);
  call.Bind({});
  return result;
}

bool ApplyTest(const Value& input, const Call& call) {
  constexpr std::pair<std::string_view, std::string_view> kComparisons[] = {
      {"equalto", "=="}, {"eq", "=="}, {"ne", "!="}, {"lt", "<"},
      {"le", "<="},      {"gt", ">"},  {"ge", ">="}, {"in", "in"}};
  for (const auto& [name, op] : kComparisons) {
    if (call.name == name || call.name == op)
      return Compare(op, input, call.Bind({"other"})[0], call.heap);
  }
  const bool result = ApplyPlainTest(input, call.name);
  call.Bind({});
  return result;
}

}  // namespace runnel::text::jinja
