// Guests: loaded models and other eager Scopes whose variables and tables a root Scope has used.
// They become part of its job, so that its checkpoints hold them.

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "runnel/cc/graph/output.h"

namespace runnel::internal {

class GraphBuilder;

// Thread-safe.
class Guests {
 public:
  // For the builder of a root Scope, when an eager handle is used under it. If that is another
  // Scope's, this takes in all the state of that one, and gives it any restored values that wait.
  static Status Receive(GraphBuilder& root, const Output& handle);

  // Says that the Scope of this builder has a loaded model's variables and tables.
  static void MarkLoaded(const std::shared_ptr<GraphBuilder>& model);
  // Says that a checkpoint which this thread restored has values for guests that are still to come.
  static void Expect(const std::shared_ptr<GraphBuilder>& root);
  // For a use of a loaded model that involves no Scope. If it is expected, it gets its values.
  static Status BeforeUse(const std::shared_ptr<GraphBuilder>& model);

 private:
  struct Guest {
    int owner;
    // How many variables and tables it had made when it was last looked at.
    size_t additions = 0;
  };

  static Status Receive(GraphBuilder& root, const std::weak_ptr<GraphBuilder>& source,
                        const Output& handle);
  static bool IsOnlyCandidate(const GraphBuilder& model);

  std::recursive_mutex mutex_;
  std::map<std::weak_ptr<GraphBuilder>, Guest, std::owner_less<>> guests_;
  // These two are about this Scope as a guest of others.
  std::optional<int64_t> load_serial_;
  std::atomic<bool> has_host_ = false;

  friend struct GuestState;
};

}  // namespace runnel::internal
