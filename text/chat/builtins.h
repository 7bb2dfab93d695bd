// The filters, tests, methods and functions that a template can call. Any other is refused by name
// when it is called, so a branch that is not taken may have one.

#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "runnel/text/chat/value.h"

namespace runnel::text::jinja {

struct Call {
  // A value for each parameter: none if it was not given. Other arguments are refused.
  std::vector<Value> Bind(std::initializer_list<std::string_view> parameters) const;

  std::string_view name;
  Heap& heap;
  std::vector<Value> positional = {};
  std::vector<std::pair<std::string_view, Value>> keywords = {};
};

Value ApplyFilter(const Value& input, const Call& call);
bool ApplyTest(const Value& input, const Call& call);
Value CallMethod(const Value& object, const Call& call);

bool IsFunction(std::string_view name);
Value CallFunction(const Call& call);

}  // namespace runnel::text::jinja
