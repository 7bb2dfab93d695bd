// Reads and writes whole variables and tables, and the positions of random ops.

#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/graph/graph.h"
#include "runnel/core/runtime/runnable.h"

namespace runnel {

struct KernelHost;

namespace internal {

// The contents of a variable are one tensor, and those of a table are two. A checkpoint has each
// under the resource's name with this after it, as TensorFlow's do.
std::span<const std::string_view> PartsOf(const Node& handle);

// It goes by the nodes that give the handles, which may be eager. It adds nothing to a session's
// graph, and fetches no handle, which a server could not give.
class ResourceStore {
 public:
  using Handles = std::span<const Node* const>;
  using Compiler = std::function<StatusOr<std::shared_ptr<const Runnable>>(FunctionBody)>;

  ResourceStore(Compiler compile, const RunControl& control)
      : compile_(std::move(compile)), control_(control) {}
  // For an eager Scope.
  explicit ResourceStore(const KernelHost& host);

  // Whether each variable has a value, and whether each table has been filled as a whole.
  StatusOr<std::vector<bool>> AreInitialized(Handles handles) const;
  // The parts of each, one after another.
  StatusOr<std::vector<Tensor>> Read(Handles handles) const;
  Status Assign(Handles handles, std::span<const Tensor> parts) const;
  // For variables.
  Status Destroy(Handles handles) const;

  // A row for each stream that has drawn on any of these tasks: its number and its position.
  StatusOr<Tensor> ReadRandomPositions(const std::set<std::string>& devices) const;
  Status SetRandomPositions(const std::set<std::string>& devices, const Tensor& positions) const;

 private:
  class Request;

  const Compiler compile_;
  const RunControl control_;
};

}  // namespace internal
}  // namespace runnel
