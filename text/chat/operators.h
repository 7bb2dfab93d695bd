// Jinja's operators, subscripts and attributes.

#pragma once

#include <string_view>

#include "runnel/text/chat/value.h"

namespace runnel::text::jinja {

// One of + - * / // % ~
Value Calculate(std::string_view op, const Value& left, const Value& right, Heap& heap);
// One of == != < <= > >= in, or "not in".
bool Compare(std::string_view op, const Value& left, const Value& right, Heap& heap);

// `object[key]` and `object.name`. What is missing is undefined.
Value ItemOf(const Value& object, const Value& key, Heap& heap);
Value AttributeOf(const Value& object, std::string_view name, Heap& heap);
// A bound that is left out is none.
Value SliceOf(const Value& object, const Value& start, const Value& stop, const Value& step,
              Heap& heap);

// Like string_view::find, but never in quadratic time.
size_t FindText(std::string_view text, std::string_view part, size_t from = 0);

}  // namespace runnel::text::jinja
