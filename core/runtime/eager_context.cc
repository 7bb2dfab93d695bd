#include "runnel/core/runtime/eager_context.h"

namespace runnel {
namespace {

// More than the distinct ops in a training step of a large network.
constexpr size_t kOpsPerGeneration = 1024;

}  // namespace

std::shared_ptr<const EagerOp> EagerContext::Find(std::string_view key) {
  const std::lock_guard lock(mutex_);
  if (const auto found = recent_.find(key); found != recent_.end()) return found->second;
  const auto found = older_.find(key);
  if (found == older_.end()) return nullptr;
  std::shared_ptr<const EagerOp> op = found->second;
  RememberLocked(key, op);
  return op;
}

void EagerContext::Remember(std::string_view key, std::shared_ptr<const EagerOp> op) {
  const std::lock_guard lock(mutex_);
  RememberLocked(key, std::move(op));
}

void EagerContext::RememberLocked(std::string_view key, std::shared_ptr<const EagerOp> op) {
  if (recent_.size() == kOpsPerGeneration) older_ = std::exchange(recent_, {});
  recent_[key] = std::move(op);
}

}  // namespace runnel
