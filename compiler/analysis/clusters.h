// Groups elementwise ops and reductions that can run over one space of rows and columns.

#pragma once

#include <deque>

#include "runnel/compiler/analysis/strided_views.h"

namespace runnel::passes {

struct Member {
  enum Role {
    // Elementwise, with a value for each element of the space, or for each row.
    kEveryElement,
    kEveryRow,
    kSoftmax,
    kFoldEachRow,
    kSumEachColumn,
    kSumAll,
  };

  bool is_per_row() const { return role == kEveryRow || role == kFoldEachRow; }

  const Node* node;
  Role role;
  std::string_view loop;
  bool is_mean = false;
  // Over the node's own space.
  std::vector<Layout> operands = {};
  // Whether something outside its cluster uses it.
  bool is_output = false;
};

struct Space {
  int64_t size;
  // The length of a row must divide this, so that every operand has one stride within a row.
  int64_t run;
  // The length of a row if a reduction has settled it, or 0.
  int64_t columns = 0;
};

// It runs in the place of its last member. Whatever else uses its values comes after that.
struct Cluster {
  Space space;
  // In order, once all are found.
  std::vector<Member*> members;
  bool is_open = true;
};

// It goes through the nodes in order. Each joins the open clusters that it reads, and a cluster
// closes when any other node needs one of its values, so no cycle can arise.
class Clusters {
 public:
  Clusters(const FunctionBody& function, const Uses& uses);

  // Null for a node that is in none.
  const Cluster* Of(const Node& node) const { return clusters_by_id_[node.id]; }
  // Whether the node only rearranges a value, and is needed only if something cannot read through
  // it.
  bool IsDeferred(const Node& node) const { return is_deferred_[node.id]; }

 private:
  std::optional<Member> Describe(const Node& node, Space& space) const;
  Layout Readable(Endpoint value, const Shape& as, const Shape& space) const;
  void Need(Endpoint value);
  Cluster* OpenClusterOf(const Layout& operand) const;
  bool ReadsInOrder(const Member& member, const Cluster& cluster) const;
  // If the member works on what an open cluster has for each row, that cluster's space.
  std::optional<Space> SpaceOfRows(Member member) const;
  Cluster* Join(const Member& member, Space space);
  void Add(Member member, const Space& space);

  const Layouts layouts_;
  std::deque<Member> members_;
  std::deque<Cluster> clusters_;
  std::vector<Member*> members_by_id_;
  std::vector<Cluster*> clusters_by_id_;
  std::vector<bool> is_deferred_;
  // For a deferred node, the nearest one behind it that is not.
  Nodes origins_;
};

}  // namespace runnel::passes
