#include "runnel/compiler/analysis/clusters.h"

#include <algorithm>
#include <numeric>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/core/base/dcheck.h"

namespace runnel::passes {
namespace {

// A guard on the time that it takes to plan one loop, and on its scratch memory.
constexpr size_t kMaxMembers = 256;
// Ops are not joined if that makes their rows shorter than this.
constexpr int64_t kShortestRun = 8;

// How many elements in a row have one stride.
int64_t RunOf(const StridedView& view) {
  const Axes axes = view.MergedAxes();
  return axes.empty() ? 1 : axes[0].size;
}

// A space whose rows suit both, if there is one.
std::optional<Space> Joined(const Space& a, const Space& b) {
  if (a.size != b.size || (a.columns != 0 && b.columns != 0 && a.columns != b.columns))
    return std::nullopt;
  const Space both = {a.size, std::gcd(a.run, b.run), std::max(a.columns, b.columns)};
  const bool suits = both.columns != 0 ? both.run % both.columns == 0
                                       : both.run >= std::min({a.run, b.run, kShortestRun});
  if (!suits) return std::nullopt;
  return both;
}

// The role and the length of a row, if the axes that go are the last ones or the first.
std::optional<std::pair<Member::Role, int64_t>> RoleOf(const Node& node,
                                                       const Reduction& reduction) {
  const Shape& shape = node.inputs[0].info().shape;
  // The result, spread back over the input: an axis that goes has the stride 0.
  const Axes axes = StridedView::Dense({&node}, reduction.kept).BroadcastTo(shape).MergedAxes();
  if (axes.empty() || axes.size() > 2 || (axes.size() == 1 && axes[0].stride != 0))
    return std::nullopt;
  const bool sums = reduction.fold == ScalarOp::kAdd;
  if (axes[0].stride != 0)
    return sums ? std::optional(std::pair(Member::kSumEachColumn, axes[0].size)) : std::nullopt;
  const bool is_one_number =
      axes.size() == 1 &&
      (shape.rank() == 0 || shape.dim(-1) != axes[0].size || node.outputs[0].shape.rank() == 0);
  if (axes[0].size <= fused::FusedLoop::kLongestWholeRow && !(is_one_number && sums))
    return {{Member::kFoldEachRow, axes[0].size}};
  return axes.size() == 1 && sums ? std::optional(std::pair(Member::kSumAll, int64_t{0}))
                                  : std::nullopt;
}

}  // namespace

Clusters::Clusters(const FunctionBody& function, const Uses& uses)
    : views_(uses),
      members_by_id_(uses.num_ids()),
      clusters_by_id_(uses.num_ids()),
      is_deferred_(uses.num_ids()),
      origins_(uses.num_ids()) {
  for (const Node* node : uses.nodes()) {
    const bool is_free = uses.IsFree(*node) && !node->inputs.empty();
    Space space = {};
    std::optional<Member> member = is_free ? Describe(*node, space) : std::nullopt;
    // A transpose or a slice leaves the cluster behind it open, since a member may read through it.
    const int rearranged = is_free && !member ? RearrangedInput(*node) : -1;
    const int num_operands = member ? static_cast<int>(member->operands.size()) : 0;
    for (int i = num_operands; i < std::ssize(node->inputs); ++i) {
      if (i != rearranged) Need(node->inputs[i]);
    }
    if (member) Add(std::move(*member), space);
    if (rearranged < 0) continue;
    const Node* source = node->inputs[rearranged].node;
    is_deferred_[node->id] = true;
    origins_[node->id] = IsDeferred(*source) ? origins_[source->id] : source;
  }
  for (const Endpoint result : function.results) Need(result);
  for (Cluster& cluster : clusters_)
    std::ranges::sort(cluster.members, {}, [](const Member* member) { return member->node->id; });
}

void Clusters::Need(Endpoint value) {
  const Node* origin = IsDeferred(*value.node) ? origins_[value.node->id] : value.node;
  if (Cluster* cluster = clusters_by_id_[origin->id]) {
    cluster->is_open = false;
    members_by_id_[origin->id]->is_output = true;
  }
}

StridedView Clusters::Readable(Endpoint value, const Shape& as, const Shape& space) const {
  const StridedView dense = StridedView::Dense(value, as);
  const StridedView stored = dense.BroadcastTo(space);
  const StridedView through = views_.Of(value).Reshaped(as).value_or(dense).BroadcastTo(space);
  const Axes axes = through.MergedAxes();
  // Within a row, a loop reads adjacent elements, or one that repeats.
  const bool has_good_rows =
      axes.empty() ||
      (axes[0].stride <= 1 && axes[0].size >= std::min(RunOf(stored), kShortestRun));
  return has_good_rows ? through : stored;
}

std::optional<Member> Clusters::Describe(const Node& node, Space& space) const {
  Member member = {&node, Member::kEveryElement, LoopOf(node)};
  const Shape& shape = member.loop.empty() ? node.inputs[0].info().shape : node.outputs[0].shape;
  space = {shape.num_elements(), shape.num_elements()};
  if (!member.loop.empty()) {
    if (node.inputs.size() > kMaxMembers) return std::nullopt;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      member.operands.push_back(Readable(node.inputs[i], OperandShape(node, i), shape));
      space.run = std::gcd(space.run, RunOf(member.operands.back()));
    }
    return member;
  }
  if (node.Is(OpRole::kSoftmax) && node.outputs[0].dtype == DType::kFloat && shape.dim(-1) > 1 &&
      shape.dim(-1) <= fused::FusedLoop::kLongestWholeRow) {
    member.role = Member::kSoftmax;
    space.columns = shape.dim(-1);
  } else {
    const std::optional<Reduction> reduction = ReductionOf(node);
    const auto role = reduction ? RoleOf(node, *reduction) : std::nullopt;
    if (!reduction || !role) return std::nullopt;
    std::tie(member.role, space.columns) = *role;
    member.loop = LoopFor(reduction->fold);
    member.is_mean = reduction->is_mean;
  }
  member.operands = {Readable(node.inputs[0], shape, shape)};
  if (space.columns != 0 && RunOf(member.operands[0]) % space.columns != 0)
    member.operands = {StridedView::Dense(node.inputs[0])};
  space.run = RunOf(member.operands[0]);
  return member;
}

Cluster* Clusters::OpenClusterOf(const StridedView& operand) const {
  Cluster* cluster = clusters_by_id_[operand.base.node->id];
  return cluster != nullptr && cluster->is_open ? cluster : nullptr;
}

// Whether each of the cluster's values that the member reads is at hand in the tile where it is
// read.
bool Clusters::ReadsInOrder(const Member& member, const Cluster& cluster) const {
  return std::ranges::all_of(member.operands, [&](const StridedView& operand) {
    if (OpenClusterOf(operand) != &cluster) return true;
    const Member& source = *members_by_id_[operand.base.node->id];
    if (source.role == Member::kSumEachColumn || source.role == Member::kSumAll) return false;
    if (member.role == Member::kEveryRow) return source.is_per_row() && operand.IsWholeBase();
    if (!source.is_per_row()) return operand.IsWholeBase();
    const auto [size, run, columns] = cluster.space;
    return operand.MergedAxes() ==
           (size == columns ? Axes{{columns, 0}} : Axes{{columns, 0}, {size / columns, 1}});
  });
}

std::optional<Space> Clusters::SpaceOfRows(Member member) const {
  if (std::exchange(member.role, Member::kEveryRow) != Member::kEveryElement) return std::nullopt;
  for (const StridedView& operand : member.operands) {
    const Cluster* cluster = OpenClusterOf(operand);
    if (cluster != nullptr && cluster->members.size() < kMaxMembers &&
        ReadsInOrder(member, *cluster))
      return cluster->space;
  }
  return std::nullopt;
}

Cluster* Clusters::Join(const Member& member, Space space) {
  Cluster* joined = &clusters_.emplace_back();
  for (const StridedView& operand : member.operands) {
    Cluster* other = OpenClusterOf(operand);
    if (other == nullptr || other == joined) continue;
    if (other->members.size() + joined->members.size() >= kMaxMembers) continue;
    const std::optional<Space> both = Joined(space, other->space);
    if (!both || !ReadsInOrder(member, *other)) continue;
    space = *both;
    // The smaller one moves, so that no member moves more than log(n) times.
    if (other->members.size() > joined->members.size()) std::swap(joined, other);
    for (Member* moved : std::exchange(other->members, {})) {
      joined->members.push_back(moved);
      clusters_by_id_[moved->node->id] = joined;
    }
  }
  joined->space = space;
  return joined;
}

void Clusters::Add(Member member, const Space& space) {
  for (const StridedView& operand : member.operands) {
    if (IsDeferred(*operand.base.node)) Need(operand.base);
  }
  const std::optional<Space> of_rows = SpaceOfRows(member);
  if (of_rows) member.role = Member::kEveryRow;
  Cluster* cluster = Join(member, of_rows.value_or(space));
  for (const StridedView& operand : member.operands) {
    if (clusters_by_id_[operand.base.node->id] != cluster) Need(operand.base);
  }
  RUNNEL_DCHECK(cluster->is_open && cluster->members.size() < kMaxMembers);
  const int id = member.node->id;
  cluster->members.push_back(members_by_id_[id] = &members_.emplace_back(std::move(member)));
  clusters_by_id_[id] = cluster;
}

}  // namespace runnel::passes
