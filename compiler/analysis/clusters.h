// Groups elementwise ops and reductions that can run over one space of rows and columns, and so in
// one fused loop. For x of the shape [rows, columns], the start of a layer norm is one cluster:
//
//   mean = Mean(x, -1)         kFoldEachRow
//   d = Sub(x, mean)           kEveryElement
//   v = Mean(Square(d), -1)    kEveryElement, kFoldEachRow
//   r = Rsqrt(v)               kEveryRow
//   y = Mul(d, r)              kEveryElement, and the only output

#pragma once

#include <deque>

#include "runnel/compiler/analysis/strided_views.h"

namespace runnel::passes {

// A node of a cluster.
struct Member {
  enum Role {
    // Elementwise, with a value for each element of the space, or for each row.
    kEveryElement,
    kEveryRow,
    kSoftmax,
    // Reductions: over the last axes, over the first, and over all.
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
  std::vector<StridedView> operands = {};
  // Whether something outside its cluster uses it.
  bool is_output = false;
};

// The elements that a cluster goes over, and what is settled of their division into rows.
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
  // The node as a member, and the space that it needs, or none if no cluster can take it.
  std::optional<Member> Describe(const Node& node, Space& space) const;
  // How a loop over `space` reads the value, whose shape it takes to be `as`.
  StridedView Readable(Endpoint value, const Shape& as, const Shape& space) const;
  // Has the value stored, which closes the cluster that it comes from.
  void Need(Endpoint value);
  Cluster* OpenClusterOf(const StridedView& operand) const;
  bool ReadsInOrder(const Member& member, const Cluster& cluster) const;
  // If the member works on what an open cluster has for each row, that cluster's space.
  std::optional<Space> SpaceOfRows(Member member) const;
  // Merges the open clusters that the member reads and can share a space with.
  Cluster* Join(const Member& member, Space space);
  void Add(Member member, const Space& space);

  const StridedViews views_;
  std::deque<Member> members_;
  std::deque<Cluster> clusters_;
  std::vector<Member*> members_by_id_;
  std::vector<Cluster*> clusters_by_id_;
  std::vector<bool> is_deferred_;
  // For a deferred node, the nearest one behind it that is not.
  Nodes origins_;
};

}  // namespace runnel::passes
