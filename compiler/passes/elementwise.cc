// Turns each cluster of elementwise ops and reductions (analysis/clusters.h) into one fused loop:
//
//   Mul(Sigmoid(AddV2(x, b)), y[:, 8:])   becomes   _Elementwise{AddV2, Sigmoid, Mul}(x, b, y)
//
// The loop reads through slices, transposes and broadcasts where it can, and they then disappear.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "runnel/compiler/analysis/clusters.h"
#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {
namespace {

using fused::FusedLoop;
using Action = FusedLoop::Action;

const fused::ParamsWithEpilogue* MatMulBehind(const StridedView& operand) {
  return operand.IsWholeBase() ? ParamsOf<fused::ParamsWithEpilogue>(*operand.base.node->def)
                               : nullptr;
}

// Rows like those of a matmul that is read let the cluster become its epilogue.
int64_t ChooseColumns(const Cluster& cluster) {
  if (cluster.space.columns != 0) return cluster.space.columns;
  for (const Member* member : cluster.members) {
    for (const StridedView& operand : member->operands) {
      const fused::ParamsWithEpilogue* matmul =
          member->role == Member::kEveryElement ? MatMulBehind(operand) : nullptr;
      if (matmul != nullptr && cluster.space.run % matmul->columns() == 0) return matmul->columns();
    }
  }
  return cluster.space.run;
}

// Writes the instructions of a cluster, and lists the values of the old graph that they read and
// give.
class FusedLoopWriter {
 public:
  explicit FusedLoopWriter(const Cluster& cluster) {
    fused_loop_.columns = ChooseColumns(cluster);
    RUNNEL_DCHECK(cluster.space.size % fused_loop_.columns == 0);
    fused_loop_.rows = cluster.space.size / fused_loop_.columns;
    for (const Member* member : cluster.members) Write(*member);
  }

  const std::shared_ptr<fused::FusedLoopParams> params = std::make_shared<fused::FusedLoopParams>();
  Values inputs;
  Values outputs;

 private:
  // The loop's value for an operand. The innermost axis is split into the columns, which the loop
  // runs along, and a rest that counts among the rows.
  int Read(const StridedView& operand, bool is_over_rows) {
    if (const auto found = computed_.find(operand.base.node); found != computed_.end())
      return found->second;
    Axes axes = operand.MergedAxes();
    FusedLoop::Value value = {
        .dtype = operand.base.info().dtype, .per_row = is_over_rows, .access = {operand.offset}};
    if (!is_over_rows && !axes.empty()) {
      value.per_row = axes[0].stride == 0;
      axes[0] = {axes[0].size / fused_loop_.columns, axes[0].stride * fused_loop_.columns};
      if (axes[0].size == 1) axes.erase(axes.begin());
    }
    if (axes.empty()) axes.push_back({1, 0});
    value.access.rows.assign(axes.begin(), axes.end());
    std::vector<int>& reads = reads_[operand.base];
    for (const int read : reads) {
      if (fused_loop_.values[read].access == value.access &&
          fused_loop_.values[read].per_row == value.per_row)
        return read;
    }
    if (reads.empty()) inputs.push_back(operand.base);
    value.input =
        reads.empty() ? static_cast<int>(inputs.size()) - 1 : fused_loop_.values[reads[0]].input;
    return reads.emplace_back(fused_loop_.Add(std::move(value)));
  }

  int Emit(FusedLoop::Instruction instruction, DType dtype, bool per_row) {
    instruction.result = fused_loop_.Add({.dtype = dtype, .per_row = per_row});
    return fused_loop_.instructions.emplace_back(std::move(instruction)).result;
  }

  // The value with an element for each column.
  int Spread(int value) {
    if (!fused_loop_.values[value].per_row) return value;
    return Emit({.action = Action::kCast, .operands = {value}}, fused_loop_.values[value].dtype,
                /*per_row=*/false);
  }

  int Loop(const Member& member, std::string_view loop, std::vector<int> operands) {
    const Attrs& attrs = member.node->def->attrs;
    const bool has_alpha = attrs.Find("alpha") != nullptr;
    if (!member.is_per_row()) {
      // The loops that have an alpha take no operand that repeats.
      if (has_alpha)
        std::ranges::transform(operands, operands.begin(),
                               [&](int value) { return Spread(value); });
      if (std::ranges::all_of(operands,
                              [&](int value) { return fused_loop_.values[value].per_row; }))
        operands[0] = Spread(operands[0]);
    }
    const bool casts = loop == kCastLoop;
    return Emit({.action = casts ? Action::kCast : Action::kLoop,
                 .loop = casts ? "" : loop,
                 .operands = std::move(operands),
                 .alpha = has_alpha ? attrs.Get<float>("alpha") : 0},
                member.node->outputs[0].dtype, member.is_per_row());
  }

  int Compute(const Member& member, const std::vector<int>& operands) {
    const auto reduce = [&](Action action, int64_t count) {
      return Emit({.action = action,
                   .loop = member.loop,
                   .operands = {Spread(operands[0])},
                   .divisor = member.is_mean ? count : 1},
                  DType::kFloat, action == Action::kFoldEachRow || action == Action::kSumAll);
    };
    if (member.role == Member::kSoftmax) return reduce(Action::kSoftmax, 1);
    if (member.role == Member::kFoldEachRow)
      return reduce(Action::kFoldEachRow, fused_loop_.columns);
    if (member.role == Member::kSumEachColumn)
      return reduce(Action::kSumEachColumn, fused_loop_.rows);
    if (member.role == Member::kSumAll)
      return reduce(Action::kSumAll, fused_loop_.rows * fused_loop_.columns);
    if (!member.node->Is(OpRole::kAddN)) return Loop(member, member.loop, operands);
    int sum = operands.size() == 1 ? Loop(member, kCastLoop, operands) : operands[0];
    for (const int term : std::span(operands).subspan(1))
      sum = Loop(member, member.loop, {sum, term});
    return sum;
  }

  void Write(const Member& member) {
    std::vector<int> operands;
    operands.reserve(member.operands.size());
    for (const StridedView& operand : member.operands)
      operands.push_back(Read(operand, member.role == Member::kEveryRow));
    const int result = computed_[member.node] = Compute(member, operands);
    params->parts.push_back(member.node->op().name);
    if (!member.is_output) return;
    fused_loop_.values[result].output = static_cast<int>(outputs.size());
    outputs.push_back({member.node});
    params->outputs.push_back(member.node->outputs[0].WithoutValue());
  }

  FusedLoop& fused_loop_ = params->fused_loop;
  absl::flat_hash_map<const Node*, int> computed_;
  absl::flat_hash_map<Endpoint, std::vector<int>> reads_;
};

// One op that reads whole tensors has a kernel of its own, unless a later pass can build on it.
bool IsWorthFusing(const Cluster& cluster, const Uses& uses) {
  if (cluster.members.size() > 1) return true;
  const Member& member = *cluster.members[0];
  if (const Node* user = uses.OnlyUse({member.node}).node;
      user != nullptr && user->Is(OpRole::kAssignment))
    return true;
  for (size_t i = 0; i < member.operands.size(); ++i) {
    const StridedView& operand = member.operands[i];
    if (operand.base != BehindViews(member.node->inputs[i]) || operand.MergedAxes().size() > 1 ||
        MatMulBehind(operand) != nullptr)
      return true;
  }
  return member.role == Member::kSumEachColumn;
}

// Emits each cluster in the place of its last member, and a deferred node before its first user
// that cannot read through it.
class Emitter {
 public:
  explicit Emitter(const FunctionBody& function)
      : function_(function),
        uses_(function),
        clusters_(function, uses_),
        rewriter_(function),
        is_emitted_(uses_.num_ids()) {}

  FunctionBody Run() {
    for (const Node* node : uses_.nodes()) {
      const Cluster* cluster = clusters_.Of(*node);
      if (clusters_.IsDeferred(*node) ||
          (cluster != nullptr && cluster->members.back()->node != node))
        continue;
      if (cluster == nullptr || !IsWorthFusing(*cluster, uses_)) {
        Materialize(node->inputs);
        rewriter_.Keep(*node);
        continue;
      }
      const FusedLoopWriter writer(*cluster);
      Materialize(writer.inputs);
      const Node* fused =
          Builder(*rewriter_.graph(), *node)
              .AddFused("_Elementwise", rewriter_.Map(writer.inputs), writer.params);
      RUNNEL_DCHECK(fused->outputs.size() == writer.outputs.size());
      for (int i = 0; i < fused->num_outputs(); ++i)
        rewriter_.Replace(*writer.outputs[i].node, Values{{fused, i}});
    }
    Materialize(function_.results);
    return rewriter_.Finish();
  }

 private:
  bool IsPending(Endpoint value) const {
    return clusters_.IsDeferred(*value.node) && !is_emitted_[value.node->id];
  }

  // Emits the deferred nodes behind the values, inputs first. A stack stands in for recursion,
  // since their chains can be of any length.
  void Materialize(Values pending) {
    while (!pending.empty()) {
      const Node& node = *pending.back().node;
      if (IsPending({&node})) {
        const auto first =
            std::ranges::find_if(node.inputs, [&](Endpoint input) { return IsPending(input); });
        if (first != node.inputs.end()) {
          pending.push_back(*first);
          continue;
        }
        rewriter_.Keep(node);
        is_emitted_[node.id] = true;
      }
      pending.pop_back();
    }
  }

  const FunctionBody& function_;
  const Uses uses_;
  const Clusters clusters_;
  Rewriter rewriter_;
  std::vector<bool> is_emitted_;
};

}  // namespace

FunctionBody FuseElementwise(const FunctionBody& function, const PassContext& /*context*/) {
  return Emitter(function).Run();
}

}  // namespace runnel::passes
