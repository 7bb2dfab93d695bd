// Turns each cluster of elementwise ops and reductions into one step.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "runnel/compiler/analysis/clusters.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {
namespace {

using fused::Program;
using Action = Program::Action;

const fused::ParamsWithEpilogue* ProductBehind(const Layout& operand) {
  return operand.IsWholeBase() ? ParamsOf<fused::ParamsWithEpilogue>(*operand.base.node->def)
                               : nullptr;
}

// Rows like those of a product that is read let the cluster become its epilogue.
int64_t ChooseColumns(const Cluster& cluster) {
  if (cluster.space.columns != 0) return cluster.space.columns;
  for (const Member* member : cluster.members) {
    for (const Layout& operand : member->operands) {
      const fused::ParamsWithEpilogue* product =
          member->role == Member::kEveryElement ? ProductBehind(operand) : nullptr;
      if (product != nullptr && cluster.space.run % product->columns() == 0)
        return product->columns();
    }
  }
  return cluster.space.run;
}

class ProgramWriter {
 public:
  explicit ProgramWriter(const Cluster& cluster) {
    program_.columns = ChooseColumns(cluster);
    program_.rows = cluster.space.size / program_.columns;
    for (const Member* member : cluster.members) Write(*member);
  }

  const std::shared_ptr<fused::FusedLoopParams> params = std::make_shared<fused::FusedLoopParams>();
  Values inputs;
  Values outputs;

 private:
  int Read(const Layout& operand, bool is_over_rows) {
    if (const auto found = computed_.find(operand.base.node); found != computed_.end())
      return found->second;
    Axes axes = operand.MergedAxes();
    Program::Value value = {
        .dtype = operand.base.info().dtype, .per_row = is_over_rows, .access = {operand.offset}};
    if (!is_over_rows && !axes.empty()) {
      value.per_row = axes[0].stride == 0;
      axes[0] = {axes[0].size / program_.columns, axes[0].stride * program_.columns};
      if (axes[0].size == 1) axes.erase(axes.begin());
    }
    if (axes.empty()) axes.push_back({1, 0});
    value.access.rows.assign(axes.begin(), axes.end());
    std::vector<int>& reads = reads_[operand.base];
    for (const int read : reads) {
      if (program_.values[read].access == value.access &&
          program_.values[read].per_row == value.per_row)
        return read;
    }
    if (reads.empty()) inputs.push_back(operand.base);
    value.input =
        reads.empty() ? static_cast<int>(inputs.size()) - 1 : program_.values[reads[0]].input;
    return reads.emplace_back(program_.Add(std::move(value)));
  }

  int Emit(Program::Instruction instruction, DType dtype, bool per_row) {
    instruction.result = program_.Add({.dtype = dtype, .per_row = per_row});
    return program_.instructions.emplace_back(std::move(instruction)).result;
  }

  int Spread(int value) {
    return program_.values[value].per_row ? Emit({.action = Action::kCast, .operands = {value}},
                                                 program_.values[value].dtype, /*per_row=*/false)
                                          : value;
  }

  int Loop(const Member& member, std::string_view loop, std::vector<int> operands) {
    const Attrs& attrs = member.node->def->attrs;
    const bool has_alpha = attrs.Find("alpha") != nullptr;
    if (!member.is_per_row()) {
      // The loops that have an alpha take no operand that repeats.
      if (has_alpha)
        std::ranges::transform(operands, operands.begin(),
                               [&](int value) { return Spread(value); });
      if (std::ranges::all_of(operands, [&](int value) { return program_.values[value].per_row; }))
        operands[0] = Spread(operands[0]);
    }
    const bool casts = loop == "Cast";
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
    if (member.role == Member::kFoldEachRow) return reduce(Action::kFoldEachRow, program_.columns);
    if (member.role == Member::kSumEachColumn) return reduce(Action::kSumEachColumn, program_.rows);
    if (member.role == Member::kSumAll)
      return reduce(Action::kSumAll, program_.rows * program_.columns);
    if (member.loop != "AddN") return Loop(member, member.loop, operands);
    int sum = operands.size() == 1 ? Loop(member, "Cast", operands) : operands[0];
    for (const int term : std::span(operands).subspan(1)) sum = Loop(member, "AddV2", {sum, term});
    return sum;
  }

  void Write(const Member& member) {
    std::vector<int> operands;
    operands.reserve(member.operands.size());
    for (const Layout& operand : member.operands)
      operands.push_back(Read(operand, member.role == Member::kEveryRow));
    const int result = computed_[member.node] = Compute(member, operands);
    params->parts.push_back(member.node->op().name);
    if (!member.is_output) return;
    program_.values[result].output = static_cast<int>(outputs.size());
    outputs.push_back({member.node});
    params->outputs.push_back(member.node->outputs[0].WithoutValue());
  }

  Program& program_ = params->program;
  absl::flat_hash_map<const Node*, int> computed_;
  absl::flat_hash_map<Endpoint, std::vector<int>> reads_;
};

// One op that reads whole tensors has a kernel of its own, unless a later pass can build on it.
bool IsWorthFusing(const Cluster& cluster, const Uses& uses) {
  if (cluster.members.size() > 1) return true;
  const Member& member = *cluster.members[0];
  if (const Node* user = uses.OnlyUse({member.node}).node;
      user != nullptr && user->op().name.starts_with("Assign"))
    return true;
  for (size_t i = 0; i < member.operands.size(); ++i) {
    const Layout& operand = member.operands[i];
    if (operand.base != BehindViews(member.node->inputs[i]) || operand.MergedAxes().size() > 1 ||
        ProductBehind(operand) != nullptr)
      return true;
  }
  return member.role == Member::kSumEachColumn;
}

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
      const ProgramWriter writer(*cluster);
      Materialize(writer.inputs);
      const Node* fused =
          Builder(*rewriter_.graph(), *node)
              .AddFused("_Elementwise", rewriter_.Map(writer.inputs), writer.params);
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
