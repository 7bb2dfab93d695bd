#include "runnel/cc/variables/use_recording.h"

#include <utility>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/graph/resource_nodes.h"

namespace runnel::internal {
namespace {

constinit thread_local const UseRecording* innermost = nullptr;

}  // namespace

UseRecording::UseRecording(std::function<void(const Output& handle)> on_use)
    : on_use_(std::move(on_use)), enclosing_(std::exchange(innermost, this)) {}

UseRecording::~UseRecording() { innermost = enclosing_; }

bool UseRecording::IsActive() { return innermost != nullptr; }

void UseRecording::Note(const Output& value) {
  if (!IsActive() || value.dtype() != DType::kResource ||
      !IsVariableHandle(*GraphAccess::NodeOf(value)))
    return;
  for (const UseRecording* each = innermost; each != nullptr; each = each->enclosing_)
    each->on_use_(value);
}

}  // namespace runnel::internal
