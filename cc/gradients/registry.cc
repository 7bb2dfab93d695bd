#include "runnel/cc/gradients/registry.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/registry.h"

namespace runnel {
namespace {

struct Tables {
  Registry<GradientFunction> functions;
  // Which of two would win depends on the order of linking, so neither does.
  Registry<bool> registered_twice;
};

Tables& GlobalTables() {
  static auto* const kTables = new Tables;
  return *kTables;
}

}  // namespace

std::vector<Output> NoGradients(const Scope& /*scope*/, const Operation& op,
                                std::span<const Output> /*dy*/) {
  return std::vector<Output>(op.num_inputs());
}

std::vector<Output> NotDifferentiable(const Scope& scope, const Operation& op,
                                      std::span<const Output> /*dy*/) {
  const AttrValue* const message = op.attrs().Find("message");
  const std::string* const reason = message != nullptr ? message->As<std::string>() : nullptr;
  const Status error = Unimplemented("cannot differentiate '", op.name(), "': ",
                                     reason != nullptr && !reason->empty()
                                         ? *reason
                                         : absl::StrCat("op ", op.type(), " has no gradient"));
  return std::vector<Output>(op.num_inputs(), scope.Fail(error).output(0));
}

GradientRegistration::GradientRegistration(std::string_view op, GradientFunction function) {
  if (!GlobalTables().functions.Add(op, function)) GlobalTables().registered_twice.Add(op, true);
}

StatusOr<GradientFunction> internal::FindGradient(std::string_view op) {
  if (GlobalTables().registered_twice.Find(op))
    return AlreadyExists("op ", op, " has two gradients");
  if (const GradientFunction* function = GlobalTables().functions.Find(op)) return *function;
  return Unimplemented("op ", op, " has no gradient");
}

}  // namespace runnel
