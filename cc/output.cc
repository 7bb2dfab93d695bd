#include "runnel/cc/output.h"

#include <algorithm>

#include "runnel/cc/graph_access.h"
#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

using internal::GraphAccess;

Output NoSuch(const Node& node, std::string_view what, int index) {
  return GraphAccess::OutputOf(
      GraphAccess::Failed(node.def->Blame(InvalidArgument("it has no ", what, " ", index))));
}

}  // namespace

Operation::Operation() = default;
Operation::Operation(const Operation&) = default;
Operation& Operation::operator=(const Operation&) = default;
Operation::~Operation() = default;

Status Operation::status() const {
  if (!empty()) return error_;
  return InvalidArgument(
      "an Output or Operation is empty: it was never set, or is a gradient that "
      "does not exist");
}

std::string_view Operation::name() const { return ok() ? node_->name() : std::string_view(); }
std::string_view Operation::type() const { return ok() ? node_->op().name : std::string_view(); }
int Operation::num_inputs() const { return ok() ? static_cast<int>(node_->inputs.size()) : 0; }
int Operation::num_outputs() const { return ok() ? node_->num_outputs() : 0; }

const Attrs& Operation::attrs() const {
  static const auto* const kNone = new Attrs;
  return ok() ? node_->def->attrs : *kNone;
}

Output Operation::input(int index) const {
  if (!ok()) return GraphAccess::OutputOf(*this);
  if (index < 0 || index >= num_inputs()) return NoSuch(*node_, "input", index);
  return GraphAccess::Beside(*this, node_->inputs[index]);
}

Output Operation::output(int index) const {
  if (ok() && (index < 0 || index >= num_outputs())) return NoSuch(*node_, "output", index);
  return GraphAccess::OutputOf(*this, index);
}

std::vector<Output> Operation::outputs_of(int argument, int64_t expected) const {
  if (!ok()) return std::vector(std::clamp<int64_t>(expected, 1, kMaxListSize), output(0));
  const std::vector<ArgDef>& args = node_->op().outputs;
  if (argument < 0 || argument >= std::ssize(args)) return {NoSuch(*node_, "result", argument)};
  int first = 0;
  for (int i = 0; i < argument; ++i) first += args[i].Size(attrs());
  std::vector<Output> outputs(args[argument].Size(attrs()));
  for (Output& each : outputs) each = output(first++);
  return outputs;
}

std::string Output::name() const { return ok() ? GraphAccess::EndpointOf(*this).name() : ""; }

DType Output::dtype() const {
  return ok() ? GraphAccess::EndpointOf(*this).info().dtype : DType::kInvalid;
}

Shape Output::shape() const {
  return ok() ? GraphAccess::EndpointOf(*this).info().shape : Shape::UnknownRank();
}

}  // namespace runnel
