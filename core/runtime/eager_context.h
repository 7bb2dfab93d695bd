
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "runnel/core/runtime/eager_op.h"
#include "runnel/core/runtime/host.h"

namespace runnel {

// What runs the ops of an eager Scope, and remembers those that it prepared lately. Thread-safe.
class EagerContext {
 public:
  explicit EagerContext(HostOptions options) : host_(std::move(options)) {}

  const KernelHost& host() const { return host_.view(); }

  // The key tells the op, its attributes and its inputs' types and shapes. Null if it is not known.
  std::shared_ptr<const EagerOp> Find(std::string_view key);
  void Remember(std::string_view key, std::shared_ptr<const EagerOp> op);

 private:
  using Ops = absl::flat_hash_map<std::string, std::shared_ptr<const EagerOp>>;

  void RememberLocked(std::string_view key, std::shared_ptr<const EagerOp> op);

  const Host host_;
  std::mutex mutex_;
  // When the recent ones fill up, they become the older ones, and those that were are dropped.
  Ops recent_;
  Ops older_;
};

}  // namespace runnel
