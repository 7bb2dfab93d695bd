// Tensors that keep their value from one run to the next, such as weights.

#pragma once

#include <string>
#include <string_view>

#include "runnel/cc/graph/scope.h"

namespace runnel {

namespace internal {
struct VariableAccess;
}

struct VariableOptions {
  // Whether optimizers change it by default. Only floating-point variables are ever trained.
  bool trainable = true;
  // A local variable is not saved, not trained, and not shared with other sessions on a server.
  bool local = false;
  // The type that a literal initial value takes.
  DType dtype = DType::kInvalid;
};

// State that lasts from one run to the next; this is a cheap reference to it. In a graph, the value
// lives in a session or in its server. An eager variable has its value at once, and lasts at least
// as long as its Scope's root.
//
// Passing it to an op reads it at that point. Within a run, reads and writes of one variable happen
// in the order in which their ops were created.
class Variable {
 public:
  // Refers to nothing. Using it is an error.
  Variable() = default;

  // `name` comes after the scope's prefix, and gets a number if it is taken. `initial_value` may
  // depend on placeholders and on other variables.
  Variable(const Scope& scope, std::string_view name, const Input& initial_value,
           const VariableOptions& options = {}, Location location = Location::current());

  bool ok() const { return handle_.ok(); }

  // Its name in checkpoints and on a server.
  std::string name() const;
  DType dtype() const;
  Shape shape() const;
  // The task that holds it; see Scope::WithDevice.
  std::string device() const;
  bool is_trainable() const { return trainable_; }
  bool is_local() const { return local_; }

  const Output& handle() const { return handle_; }
  // Assigns the initial value.
  const Operation& initializer() const { return initializer_; }
  // A read that comes after the initializer and before every other write. It is what fetching the
  // Variable gives. For an eager variable, it is the value now. In a Function, it is a new read.
  Output value() const;

  // A new read, which sees the writes created so far.
  Output Read(const Scope& scope, Location location = Location::current()) const;
  Operation Assign(const Scope& scope, const Input& value,
                   Location location = Location::current()) const;
  Operation AssignAdd(const Scope& scope, const Input& delta,
                      Location location = Location::current()) const;
  Operation AssignSub(const Scope& scope, const Input& delta,
                      Location location = Location::current()) const;

  Output operator[](const Subscript& subscript) const;

  // Whether both refer to the same variable. `==` compares their elements.
  bool IsSameAs(const Variable& other) const { return handle_.IsSameAs(other.handle_); }

  // "<runnel.Variable 'v' shape=(2,) dtype=float32, value=[1. 2.]>", without the value in a graph.
  std::string ToString() const;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Variable& variable) {
    sink.Append(variable.ToString());
  }

 private:
  friend struct internal::VariableAccess;

  Output handle_;
  Operation initializer_;
  Output value_;
  bool trainable_ = false;
  bool local_ = false;
};

std::ostream& operator<<(std::ostream& stream, const Variable& variable);

}  // namespace runnel
