#include "runnel/text/chat/value.h"

#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::jinja {
namespace {

[[noreturn]] void WrongType(std::string_view wanted, const Value& value) {
  Fail(InvalidArgument("expected ", wanted, ", but got ", value.type_name()));
}

}  // namespace

void Fail(const Status& error) { throw StatusError(error); }

const Dict* Value::mapping() const {
  Dict* const* dict = std::get_if<Dict*>(this);
  return dict && (*dict)->kind() == Dict::kMapping ? *dict : nullptr;
}

std::string_view Value::type_name() const {
  constexpr std::string_view kNames[] = {
      "an undefined value", "none",   "a boolean",    "an integer", "a float",
      "a string",           "a list", "a dictionary", "a function"};
  constexpr std::string_view kLists[] = {"a list", "a tuple", "a view", "a generator"};
  if (is<const List*>()) return kLists[std::get<const List*>(*this)->kind];
  return is<Dict*>() && !mapping() ? "an object" : kNames[index()];
}

int64_t Value::integer() const {
  if (!is_integer()) WrongType("an integer", *this);
  return is<bool>() ? std::get<bool>(*this) : std::get<int64_t>(*this);
}

double Value::number() const {
  if (!is_number()) WrongType("a number", *this);
  return is<double>() ? std::get<double>(*this) : static_cast<double>(integer());
}

std::string_view Value::text() const {
  if (!is<String>()) WrongType("a string", *this);
  return *std::get<String>(*this).text;
}

bool Value::IsTrue() const {
  if (is_number()) return number() != 0;
  if (is<String>()) return !text().empty();
  if (const auto* list = std::get_if<const List*>(this))
    return (*list)->kind == List::kGenerator || !(*list)->items.empty();
  if (mapping()) return !mapping()->items().empty();
  return !is<Undefined>() && !is<None>();
}

const Value* Dict::Find(std::string_view key) const {
  const auto found = places_.find(key);
  return found == places_.end() ? nullptr : &items_[found->second].second;
}

bool Dict::Set(std::string_view key, Value value) {
  const auto [place, is_new] = places_.try_emplace(key, items_.size());
  if (is_new) items_.emplace_back(key, Value());
  items_[place->second].second = std::move(value);
  return is_new;
}

void Heap::Spend(size_t count, size_t each) {
  if (each > 0 && count > budget_ / each)
    Fail(ResourceExhausted("the template takes too many steps, or makes too much text"));
  budget_ -= count * each;
}

void Heap::Append(std::string_view piece, std::string& text) {
  Spend(piece.size());
  text += piece;
}

Value Heap::NewString(std::string text) {
  Spend(text.size() + 2 * kStep);
  return String{std::make_shared<const std::string>(std::move(text))};
}

Value Heap::NewList(std::vector<Value> items, List::Kind kind) {
  Spend(items.size() + 2, kStep);
  const List* list = &lists_.emplace_back(std::move(items), kind);
  return list;
}

Dict* Heap::NewDict(Dict::Kind kind) {
  Spend(2 * kStep);
  return &dicts_.emplace_back(kind);
}

void Heap::Set(Dict& dict, std::string_view key, Value value) {
  Spend(2 * key.size());
  if (dict.Set(key, std::move(value))) Spend(4 * kStep);
}

const std::vector<Value>& Heap::ItemsOf(const Value& value) {
  if (value.is<const List*>()) return std::get<const List*>(value)->items;
  std::vector<Value> items;
  if (value.mapping()) {
    for (const auto& [key, item] : value.mapping()->items()) items.push_back(NewString(key));
  } else if (value.is<String>()) {
    for (std::string_view rest = value.text(); !rest.empty();) {
      items.push_back(NewString(rest.substr(0, tokenizers::CharacterSize(rest[0]))));
      rest.remove_prefix(items.back().text().size());
    }
  } else if (!value.is<Undefined>()) {
    WrongType("something to loop over", value);
  }
  return std::get<const List*>(NewList(std::move(items)))->items;
}

}  // namespace runnel::text::jinja
