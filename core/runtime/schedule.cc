#include "runnel/core/runtime/schedule.h"

#include <algorithm>
#include <map>
#include <set>

#include "runnel/core/base/dcheck.h"

namespace runnel {
namespace {

bool UsesUnknownResource(const Node* node) {
  if (!node->effects.uses_resources) return false;
  return node->effects.calls_functions || std::ranges::any_of(node->inputs, [](Endpoint input) {
           return input.info().dtype == DType::kResource && input.info().resource() == nullptr;
         });
}

// List scheduling with two kinds of edges. Hard edges are inputs, control inputs and the order of
// effects. Soft edges go from the users of a value that was read to the next write of its resource.
// Of the nodes whose hard edges are met, the oldest runs whose soft edges are met too. Soft edges
// may form a circle with hard ones; then the oldest write runs regardless, and copies its variable.
class Scheduler {
 public:
  explicit Scheduler(const Graph& graph) : nodes_(graph.nodes()), tasks_(nodes_.size()) {
    for (const Node* node : nodes_) {
      for (const Endpoint input : node->inputs) {
        MustFollow(node->id, input.node->id);
        tasks_[input.node->id].users.push_back(node->id);
      }
      for (const Node* control : node->control_inputs) MustFollow(node->id, control->id);
    }
    OrderEffects();
  }

  std::vector<const Node*> Order() {
    for (const Node* node : nodes_) Enqueue(node->id);
    std::vector<const Node*> order;
    while (!ready_.empty() || !put_off_.empty()) {
      std::set<int>& queue = ready_.empty() ? put_off_ : ready_;
      const int id = queue.extract(queue.begin()).value();
      order.push_back(nodes_[id]);
      tasks_[id].done = true;
      for (const int next : tasks_[id].must_precede) {
        --tasks_[next].required;
        Enqueue(next);
      }
      for (const int next : tasks_[id].should_precede) {
        --tasks_[next].preferred;
        Enqueue(next);
      }
    }
    // Hard edges point from older nodes to newer ones, so they have no circle.
    RUNNEL_DCHECK(order.size() == nodes_.size());
    return order;
  }

 private:
  struct Task {
    std::vector<int> users;
    std::vector<int> must_precede;
    std::vector<int> should_precede;
    // How many nodes that must, or should, come first have not yet.
    int required = 0;
    int preferred = 0;
    bool done = false;
  };

  // The effects on one resource so far, by node id.
  struct History {
    int last_write = -1;
    std::vector<int> reads_since;
  };

  void MustFollow(int id, int earlier) {
    if (earlier < 0 || earlier == id) return;
    RUNNEL_DCHECK(earlier < id);
    tasks_[earlier].must_precede.push_back(id);
    ++tasks_[id].required;
  }

  // A view holds the variable's memory as the value itself does, so its users count too.
  void ShouldFollowUses(int write, int read) {
    for (std::vector<int> holders = {read}; !holders.empty();) {
      const int holder = holders.back();
      holders.pop_back();
      for (const int user : tasks_[holder].users) {
        if (user == write) continue;
        tasks_[user].should_precede.push_back(write);
        ++tasks_[write].preferred;
        const Node& node = *nodes_[user];
        if (node.op().Has(OpTrait::kView) && node.inputs[0].node->id == holder)
          holders.push_back(user);
      }
    }
  }

  // Reads follow the last write, in any order. A write follows that, and the reads since.
  void Record(int id, bool writes, History& history) {
    MustFollow(id, history.last_write);
    if (!writes) {
      history.reads_since.push_back(id);
      return;
    }
    for (const int read : history.reads_since) {
      MustFollow(id, read);
      ShouldFollowUses(id, read);
    }
    history = {.last_write = id, .reads_since = {}};
  }

  void OrderEffects() {
    // A handle that cannot be traced may be any resource, so then they all count as one.
    const bool as_one = std::ranges::any_of(nodes_, UsesUnknownResource);
    std::map<const Resource*, History> histories;
    History outside;
    for (const Node* node : nodes_) {
      if (node->effects.acts_outside) Record(node->id, /*writes=*/true, outside);
      if (!node->effects.uses_resources) continue;
      if (as_one) {
        Record(node->id, node->effects.writes_resources, histories[nullptr]);
        continue;
      }
      for (int i = 0; i < std::ssize(node->inputs); ++i) {
        const ValueInfo& input = node->inputs[i].info();
        if (input.dtype != DType::kResource) continue;
        Record(node->id, node->def->InputDef(i).is_written, histories[input.resource()]);
      }
    }
  }

  void Enqueue(int id) {
    const Task& task = tasks_[id];
    if (task.done || task.required > 0) return;
    put_off_.erase(id);
    if (task.preferred > 0) {
      put_off_.insert(id);
    } else {
      ready_.insert(id);
    }
  }

  const std::vector<const Node*> nodes_;
  std::vector<Task> tasks_;  // By node id.
  // The nodes that may run: those with no soft edge left, and the others.
  std::set<int> ready_;
  std::set<int> put_off_;
};

}  // namespace

std::vector<const Node*> Schedule(const Graph& graph) {
  std::vector<const Node*> nodes = graph.nodes();
  // Without a write there is no soft edge, so the oldest node is always ready.
  if (std::ranges::none_of(nodes, [](const Node* node) { return node->effects.writes_resources; }))
    return nodes;
  return Scheduler(graph).Order();
}

}  // namespace runnel
