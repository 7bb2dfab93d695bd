#include "runnel/text/chat/operators.h"

#include <algorithm>
#include <cstring>

#include "runnel/text/chat/printing.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::jinja {
namespace {

const List* ListIn(const Value& value) {
  return value.is<const List*>() ? std::get<const List*>(value) : nullptr;
}

[[noreturn]] void CannotApply(std::string_view op, const Value& left, const Value& right) {
  Fail(InvalidArgument("cannot apply ", op, " to ", left.type_name(), " and ", right.type_name()));
}

int64_t CalculateIntegers(std::string_view op, int64_t a, int64_t b) {
  int64_t result = 0;
  const bool overflows = op == "+"   ? __builtin_add_overflow(a, b, &result)
                         : op == "-" ? __builtin_sub_overflow(a, b, &result)
                         : op == "*" ? __builtin_mul_overflow(a, b, &result)
                                     : a == INT64_MIN && b == -1;
  if (overflows) Refuse("an integer of more than 63 bits");
  if (op != "%" && op != "//") return result;
  // Python rounds a quotient down.
  const bool is_above = a % b != 0 && (a < 0) != (b < 0);
  return op == "%" ? a % b + (is_above ? b : 0) : a / b - is_above;
}

Value CalculateNumbers(std::string_view op, const Value& left, const Value& right) {
  const double a = left.number(), b = right.number();
  if (b == 0 && (op[0] == '/' || op == "%")) Fail(InvalidArgument("division by zero"));
  if (op == "/") return a / b;
  if (left.is_integer() && right.is_integer())
    return CalculateIntegers(op, left.integer(), right.integer());
  if (op == "%" || op == "//") Refuse(op, " on floats");
  return op == "+" ? a + b : op == "-" ? a - b : a * b;
}

Value Repeat(std::string_view text, int64_t count, Heap& heap) {
  std::string result;
  if (count > 0) heap.Spend(count, text.size());
  for (; count > 0 && !text.empty(); --count) result += text;
  return heap.NewString(std::move(result));
}

bool Equal(const Value& left, const Value& right, int depth, Heap& heap) {
  if (depth > kMaxNesting) Fail(ResourceExhausted("a value is nested too deeply"));
  heap.Spend(Heap::kStep);
  if (left.is_integer() && right.is_integer()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.number() == right.number();
  if (left.index() != right.index()) return false;
  if (left.is<String>()) {
    if (left.text().size() == right.text().size()) heap.Spend(left.text().size());
    return left.text() == right.text();
  }
  if (const List *a = ListIn(left), *b = ListIn(right); a && b) {
    const auto equal = [&](const Value& x, const Value& y) { return Equal(x, y, depth + 1, heap); };
    return a->kind == b->kind && std::ranges::equal(a->items, b->items, equal);
  }
  if (const Dict *a = left.mapping(), *b = right.mapping(); a && b) {
    return a->items().size() == b->items().size() &&
           std::ranges::all_of(a->items(), [&](const auto& item) {
             heap.Spend(item.first.size());
             const Value* other = b->Find(item.first);
             return other && Equal(item.second, *other, depth + 1, heap);
           });
  }
  if (left.is<Dict*>()) return std::get<Dict*>(left) == std::get<Dict*>(right);
  if (left.is<Function>()) Refuse("comparing functions");
  return true;
}

bool Contains(const Value& whole, const Value& part, Heap& heap) {
  if (part.is<String>()) heap.Spend(part.text().size());
  if (whole.mapping()) return part.is<String>() && whole.mapping()->Find(part.text());
  if (whole.is<String>()) {
    heap.Spend(whole.text().size());
    return FindText(whole.text(), part.text()) != std::string_view::npos;
  }
  return std::ranges::any_of(heap.ItemsOf(whole),
                             [&](const Value& item) { return Equal(item, part, 0, heap); });
}

std::partial_ordering Order(std::string_view op, const Value& left, const Value& right,
                            Heap& heap) {
  if (left.is_integer() && right.is_integer()) return left.integer() <=> right.integer();
  if (left.is_number() && right.is_number()) return left.number() <=> right.number();
  if (!left.is<String>() || !right.is<String>()) CannotApply(op, left, right);
  heap.Spend(left.text().size());
  return left.text() <=> right.text();
}

// Where each character starts, and then the end.
std::vector<uint32_t> CharacterStarts(std::string_view text, Heap& heap) {
  heap.Spend(text.size(), sizeof(uint32_t));
  std::vector<uint32_t> starts = {0};
  while (starts.back() < text.size())
    starts.push_back(starts.back() + tokenizers::CharacterSize(text[starts.back()]));
  return starts;
}

std::string_view CharacterOf(std::string_view text, size_t start) {
  return text.substr(start, tokenizers::CharacterSize(text[start]));
}

bool IsMethod(const Value& object, std::string_view name) {
  return object.mapping() &&
         (name == "items" || name == "keys" || name == "values" || name == "get");
}

Value MemberOf(const Value& object, std::string_view name, Heap& heap) {
  if (object.is<Undefined>())
    Fail(InvalidArgument("cannot look up ", tokenizers::Quoted(name), " in an undefined value"));
  heap.Spend(name.size());
  const Value* found = object.is<Dict*>() ? std::get<Dict*>(object)->Find(name) : nullptr;
  return found ? *found : IsMethod(object, name) ? Value(Function()) : Value();
}

}  // namespace

size_t FindText(std::string_view text, std::string_view part, size_t from) {
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found ? static_cast<const char*>(found) - text.data() : std::string_view::npos;
}

Value Calculate(std::string_view op, const Value& left, const Value& right, Heap& heap) {
  if (op == "~") return heap.NewString(TextOf(left, heap) + TextOf(right, heap));
  if (left.is_number() && right.is_number()) return CalculateNumbers(op, left, right);
  if (op == "%" && left.is<String>()) Refuse("formatting with %");
  if (op == "*" && left.is<String>()) return Repeat(left.text(), right.integer(), heap);
  if (op == "*" && right.is<String>()) return Repeat(right.text(), left.integer(), heap);
  if (op == "+" && left.is<String>() && right.is<String>()) {
    if (std::get<String>(left).is_markup || std::get<String>(right).is_markup)
      Refuse("adding to the result of `safe`");
    return heap.NewString(absl::StrCat(left.text(), right.text()));
  }
  const List *a = ListIn(left), *b = ListIn(right);
  if (op != "+" || !a || !b || a->kind != b->kind || a->kind > List::kTuple)
    CannotApply(op, left, right);
  std::vector<Value> items = a->items;
  items.insert(items.end(), b->items.begin(), b->items.end());
  return heap.NewList(std::move(items), a->kind);
}

bool Compare(std::string_view op, const Value& left, const Value& right, Heap& heap) {
  if (op == "==" || op == "!=") return Equal(left, right, 0, heap) == (op == "==");
  if (op.ends_with("in")) return Contains(right, left, heap) == (op == "in");
  const std::partial_ordering order = Order(op, left, right, heap);
  return op == "<" ? order < 0 : op == "<=" ? order <= 0 : op == ">" ? order > 0 : order >= 0;
}

Value ItemOf(const Value& object, const Value& key, Heap& heap) {
  if (key.is<String>()) return MemberOf(object, key.text(), heap);
  if (object.is<Undefined>()) Fail(InvalidArgument("cannot index an undefined value"));
  if (!key.is_integer()) return {};
  const auto place_in = [index = key.integer()](int64_t size) {
    return index >= size || index < -size ? -1 : index < 0 ? index + size : index;
  };
  if (const List* list = ListIn(object); list && list->kind != List::kGenerator) {
    if (const int64_t at = place_in(std::ssize(list->items)); at >= 0) return list->items[at];
  } else if (object.is<String>()) {
    const std::vector<uint32_t> starts = CharacterStarts(object.text(), heap);
    if (const int64_t at = place_in(std::ssize(starts) - 1); at >= 0)
      return heap.NewString(CharacterOf(object.text(), starts[at]));
  }
  return {};
}

Value AttributeOf(const Value& object, std::string_view name, Heap& heap) {
  return IsMethod(object, name) ? Value(Function()) : MemberOf(object, name, heap);
}

Value SliceOf(const Value& object, const Value& start, const Value& stop, const Value& step,
              Heap& heap) {
  const List* list = ListIn(object);
  if (list ? list->kind == List::kGenerator : !object.is<String>())
    Fail(InvalidArgument("cannot slice ", object.type_name()));
  const auto starts = list ? std::vector<uint32_t>() : CharacterStarts(object.text(), heap);
  const int64_t size = list ? std::ssize(list->items) : std::ssize(starts) - 1;
  const int64_t stride = step.is<None>() ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) Fail(InvalidArgument("a slice's step is 0"));
  const int64_t low = stride > 0 ? 0 : -1, high = low + size;
  const auto bound = [&](const Value& value, bool is_low) {
    if (value.is<None>()) return is_low ? low : high;
    return std::clamp(value.integer() + (value.integer() < 0 ? size : 0), low, high);
  };
  std::vector<Value> items;
  std::string text;
  const int64_t end = bound(stop, stride < 0);
  for (int64_t at = bound(start, stride > 0); stride > 0 ? at < end : at > end; at += stride) {
    if (list) {
      items.push_back(list->items[at]);
    } else {
      text += CharacterOf(object.text(), starts[at]);
    }
  }
  return list ? heap.NewList(std::move(items), list->kind) : heap.NewString(std::move(text));
}

}  // namespace runnel::text::jinja
