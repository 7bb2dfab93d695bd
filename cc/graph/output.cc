#include "runnel/cc/graph/output.h"

#include <algorithm>
#include <ostream>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/numpy_text.h"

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
Operation::Operation(Operation&&) noexcept = default;
Operation& Operation::operator=(Operation&&) noexcept = default;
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
int Operation::num_inputs() const {
  if (!ok()) return 0;
  return static_cast<int>(recorded_ != nullptr ? recorded_->inputs.size() : node_->inputs.size());
}

int Operation::num_outputs() const { return ok() ? node_->num_outputs() : 0; }

const Attrs& Operation::attrs() const {
  static const auto* const kNone = new Attrs;
  return ok() ? node_->def->attrs : *kNone;
}

Output Operation::input(int index) const {
  if (!ok()) return GraphAccess::OutputOf(*this);
  if (index < 0 || index >= num_inputs()) return NoSuch(*node_, "input", index);
  if (recorded_ != nullptr) return recorded_->inputs[index];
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

StatusOr<Tensor> Output::tensor() const {
  RUNNEL_RETURN_IF_ERROR(status());
  if (GraphAccess::IsEager(*this)) return GraphAccess::EndpointOf(*this).info().constant;
  return FailedPrecondition("'", name(),
                            "' is in a graph or a traced function, so it has no value yet");
}

std::string Output::ToString() const {
  if (!ok()) return absl::StrCat("runnel.Output(", empty() ? "" : status().ToString(), ")");
  if (GraphAccess::IsEager(*this)) return tensor()->ToString();
  return absl::StrCat("runnel.Output(\"", name(), "\", shape=", NumpyShape(shape()),
                      ", dtype=", NumpyTypeName(dtype()), ")");
}

std::ostream& operator<<(std::ostream& stream, const Output& output) {
  return stream << output.ToString();
}

DType Output::dtype() const {
  return ok() ? GraphAccess::EndpointOf(*this).info().dtype : DType::kInvalid;
}

Shape Output::shape() const {
  return ok() ? GraphAccess::EndpointOf(*this).info().shape : Shape::UnknownRank();
}

}  // namespace runnel
