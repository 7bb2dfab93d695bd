#include "runnel/text/chat/printing.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <nlohmann/json.hpp>
#include <utf8proc.h>

#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::jinja {
namespace {

using Json = nlohmann::json;

std::string FloatText(double value) {
  if (!std::isfinite(value)) Refuse("printing an infinite number");
  const double size = std::abs(value);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  char buffer[40];
  const std::string text(buffer, std::to_chars(buffer, std::end(buffer), value, format).ptr);
  return is_fixed && text.find('.') == text.npos ? text + ".0" : text;
}

bool IsPrintable(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(c);
  return c == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

// Writes JSON if it has a style, and otherwise what Python's repr does.
class Printer {
 public:
  Printer(const JsonStyle* style, Heap& heap, std::string& out)
      : is_json_(style), style_(style ? *style : JsonStyle()), heap_(heap), out_(out) {}

  void Print(const Value& value, int depth) {
    if (depth > kMaxNesting) Fail(ResourceExhausted("a value is nested too deeply"));
    heap_.Spend(Heap::kStep);
    const List* list = value.is<const List*>() ? std::get<const List*>(value) : nullptr;
    if (value.is<None>()) return Put(is_json_ ? "null" : "None");
    if (value.is<bool>() && is_json_) return Put(value.IsTrue() ? "true" : "false");
    if (value.is<bool>()) return Put(value.IsTrue() ? "True" : "False");
    if (value.is<int64_t>()) return Put(absl::StrCat(value.integer()));
    if (value.is<double>()) return Put(FloatText(value.number()));
    if (value.is<String>()) return PutString(value.text());
    if (value.mapping()) return PutMapping(*value.mapping(), depth);
    if (list && list->kind <= List::kTuple) return PutList(*list, depth);
    Refuse("printing ", value.type_name(), is_json_ ? " as JSON" : "");
  }

 private:
  void Put(std::string_view text) { heap_.Append(text, out_); }

  void NewLine(int depth) {
    if (!style_.indent) return;
    Put("\n");
    for (int i = 0; i < depth; ++i) Put(*style_.indent);
  }

  void PutString(std::string_view text) {
    if (is_json_) return Put(Json(text).dump(-1, ' ', style_.escapes_unicode));
    const bool is_double = text.find('\'') != text.npos && text.find('"') == text.npos;
    const std::string_view quote = is_double ? "\"" : "'";
    Put(quote);
    for (size_t at = 0; at < text.size(); at += tokenizers::CharacterSize(text[at])) {
      const uint32_t c = tokenizers::CharacterAt(text, at);
      if (text[at] == quote[0] || c == '\\') Put("\\");
      if (IsPrintable(c)) {
        Put(text.substr(at, tokenizers::CharacterSize(text[at])));
      } else if (c == '\n' || c == '\r' || c == '\t') {
        Put(c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
      } else {
        Put(c < 0x100     ? absl::StrCat("\\x", absl::Hex(c, absl::kZeroPad2))
            : c < 0x10000 ? absl::StrCat("\\u", absl::Hex(c, absl::kZeroPad4))
                          : absl::StrCat("\\U", absl::Hex(c, absl::kZeroPad8)));
      }
    }
    Put(quote);
  }

  void PutList(const List& list, int depth) {
    const bool is_tuple = list.kind == List::kTuple && !is_json_;
    Put(is_tuple ? "(" : "[");
    for (const Value& item : list.items) {
      if (&item != list.items.data()) Put(style_.after_item);
      NewLine(depth + 1);
      Print(item, depth + 1);
    }
    if (!list.items.empty()) NewLine(depth);
    Put(!is_tuple ? "]" : list.items.size() == 1 ? ",)" : ")");
  }

  void PutMapping(const Dict& dict, int depth) {
    std::vector<const std::pair<std::string, Value>*> items;
    for (const auto& item : dict.items()) items.push_back(&item);
    if (style_.sorts_keys)
      std::ranges::sort(items, [](auto* a, auto* b) { return a->first < b->first; });
    Put("{");
    for (const auto* item : items) {
      if (item != items.front()) Put(style_.after_item);
      NewLine(depth + 1);
      PutString(item->first);
      Put(style_.after_key);
      Print(item->second, depth + 1);
    }
    if (!items.empty()) NewLine(depth);
    Put("}");
  }

  bool is_json_;
  JsonStyle style_;
  Heap& heap_;
  std::string& out_;
};

// nlohmann's own tree either sorts an object's keys, or takes quadratic time to keep their order.
class ValueBuilder : public Json::json_sax_t {
 public:
  ValueBuilder(std::string_view name, Heap& heap) : name_(name), heap_(heap) {}

  Value result() const { return open_.front().items.at(0); }

  bool null() override { return Add(None()); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override {
    if (value > INT64_MAX) Refuse("an integer of more than 63 bits");
    return Add(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string& text) override {
    if (text.find_first_of(".eE") == text.npos) Refuse("an integer of more than 63 bits");
    return Add(value);
  }
  bool string(std::string& value) override { return Add(heap_.NewString(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(std::string& key) override {
    open_.back().key = key;
    return true;
  }
  bool start_object(size_t /*size*/) override { return Open(heap_.NewDict()); }
  bool start_array(size_t /*size*/) override { return Open(nullptr); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool parse_error(size_t at, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    Fail(InvalidArgument(name_, " are not JSON, at byte ", at));
  }

 private:
  struct Container {
    Dict* dict = nullptr;
    std::string key = {};
    std::vector<Value> items = {};
  };

  bool Add(Value value) {
    if (Container& last = open_.back(); last.dict) {
      heap_.Set(*last.dict, last.key, std::move(value));
    } else {
      heap_.Spend(Heap::kStep);
      last.items.push_back(std::move(value));
    }
    return true;
  }

  bool Open(Dict* dict) {
    if (std::ssize(open_) > kMaxNesting) Fail(InvalidArgument(name_, " are nested too deeply"));
    open_.push_back({dict});
    return true;
  }

  bool Close() {
    Container last = std::move(open_.back());
    open_.pop_back();
    return Add(last.dict ? Value(last.dict) : heap_.NewList(std::move(last.items)));
  }

  std::string_view name_;
  Heap& heap_;
  std::vector<Container> open_ = std::vector<Container>(1);
};

}  // namespace

void AppendText(const Value& value, Heap& heap, std::string& out) {
  if (value.is<String>()) return heap.Append(value.text(), out);
  if (!value.is<Undefined>()) Printer(nullptr, heap, out).Print(value, 0);
}

std::string TextOf(const Value& value, Heap& heap) {
  std::string text;
  AppendText(value, heap, text);
  return text;
}

std::string ToJson(const Value& value, const JsonStyle& style, Heap& heap) {
  std::string text;
  Printer(&style, heap, text).Print(value, 0);
  return text;
}

Value FromJson(std::string_view json, std::string_view name, Heap& heap) {
  ValueBuilder builder(name, heap);
  Json::sax_parse(json, &builder);
  return builder.result();
}

}  // namespace runnel::text::jinja
