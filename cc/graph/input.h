// The parameter types of op wrappers.

#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "runnel/cc/graph/literal.h"
#include "runnel/cc/graph/output.h"

namespace runnel {

class Variable;

// An Output, a Variable or a Literal. A Literal becomes a constant. A Variable is read at that
// point, unless the op takes a handle.
class Input {
 public:
  // An empty vector, as `{}` for the shape of a scalar.
  Input();
  Input(const Output& output);
  Input(const Variable& variable);
  Input(std::initializer_list<Literal> items);

  template <typename T>
    requires std::convertible_to<const T&, Literal>
  Input(const T& value) : literal_(std::in_place, value) {}

  Input(const Input&);
  Input& operator=(const Input&);
  ~Input();

  // Null unless it is one.
  const Literal* literal() const { return literal_.has_value() ? &*literal_ : nullptr; }
  bool is_variable() const { return is_variable_; }
  // A variable's handle. Empty for a literal.
  const Output& output() const { return output_; }

 private:
  Output output_;
  bool is_variable_ = false;
  std::optional<Literal> literal_;
};

// For an op that takes a list of tensors.
class InputList {
 public:
  InputList(std::initializer_list<Input> inputs);
  InputList(const std::vector<Output>& outputs);
  InputList(const std::vector<Variable>& variables);
  InputList(std::vector<Input> inputs);
  InputList(const InputList&);
  InputList& operator=(const InputList&);
  ~InputList();

  operator std::span<const Input>() const { return inputs_; }

 private:
  std::vector<Input> inputs_;
};

}  // namespace runnel
