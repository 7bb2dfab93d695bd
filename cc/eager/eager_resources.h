// The tables that an eager Scope has made, and its variables that are bare handles. A graph needs
// no such list, since it has the nodes.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runnel/cc/variables/job_state.h"
#include "runnel/core/framework/node_def.h"
#include "runnel/core/framework/resource.h"

namespace runnel::internal {

class GraphBuilder;

// It keeps none of them alive. Thread-safe.
class EagerResources {
 public:
  void Add(const std::string& name, const Output& handle);
  bool Has(const std::string& name) const;
  // By name, with a handle for each that is still in use.
  std::map<std::string, Output> All();

 private:
  struct Entry {
    // The handle's node, and what it takes to make another if only copies of its value are left.
    std::weak_ptr<const Node> node;
    std::shared_ptr<const NodeDef> def;
    std::weak_ptr<Resource> resource;
    HandleType type;
  };

  void DropUnused();

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  size_t size_after_dropping_ = 0;
};

// Gives an eager variable or table what a restore left waiting for it; see JobState::TakeValue. If
// it `is_required`, finding nothing is an error, unless the restore was partial.
Status RestoreWaiting(GraphBuilder& root, const Output& handle, const StateKey& key,
                      const std::string& name, bool is_required);

// The error for a restored value that does not suit the variable of its name.
Status CheckRestoredFits(const std::string& name, DType dtype, const Shape& shape,
                         const Tensor& restored);

}  // namespace runnel::internal
