#include "runnel/core/runtime/layered_function.h"

#include <algorithm>

#include <climits>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/graph_text.h"
#include "runnel/core/graph/layers.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/runtime/pipeline.h"
#include "runnel/core/runtime/shared_stage.h"

namespace runnel {
namespace {

// A function with fewer is planned in well under a millisecond.
constexpr size_t kFewestNodes = 128;

// They would hide how the values at a border are used, and each costs a little in every plan.
FunctionBody WithoutIdentities(const FunctionBody& function) {
  Rewriter rewriter(function);
  for (const Node* node : LiveNodes(function)) {
    rewriter.Keep(*node);
    if (node->Is(OpRole::kIdentity) && node->control_inputs.empty() && !node->effects.any())
      rewriter.Replace({node}, rewriter.Map(node->inputs[0]));
  }
  return rewriter.Finish();
}

bool AreSame(const ValueInfo& a, const ValueInfo& b) {
  if (a.dtype != b.dtype || a.shape != b.shape || a.value_as_shape != b.value_as_shape ||
      a.handle != b.handle || a.constant.has_value() != b.constant.has_value())
    return false;
  return !a.constant.has_value() || a.constant.data() == b.constant.data() ||
         (IsTriviallyCopyable(a.dtype) && SameBits(a.constant, b.constant));
}

// Counts each kind of step that does work up or down.
void CountSteps(const Plan& plan, int change, absl::flat_hash_map<std::string, int>& counts) {
  for (const Step& step : plan.steps) {
    const Node& node = *step.node;
    if (node.op().Has(OpTrait::kView)) continue;
    std::string text = absl::StrCat(node.op().name, "{", SettingsText(*node.def), "}");
    for (const ValueInfo& output : node.outputs)
      absl::StrAppend(&text, " ", output.dtype, output.shape.num_elements());
    counts[text] += change;
  }
}

}  // namespace

struct LayeredFunction::Call {
  const SharedStage* shared;
  // Which of the stages that share it this is.
  int repeat;
  std::vector<int> inputs;
  int first_output;
  int num_outputs;
  // The values that no later call reads.
  std::vector<int> expiring = {};
};

LayeredFunction::~LayeredFunction() = default;

LayeredFunction::LayeredFunction(const FunctionBody& function, const std::vector<Stage>& stages,
                                 const KernelHost& host)
    : host_(host) {
  std::vector<std::vector<const Stage*>> alike(stages.size());
  for (const Stage& stage : stages) alike[stage.first_alike].push_back(&stage);
  absl::flat_hash_map<Endpoint, int> values;
  for (const Endpoint argument : function.arguments) values[argument] = num_values_++;
  std::vector<int> repeats(stages.size());
  std::vector<int> last_calls(num_values_);
  for (int i = 0; i < std::ssize(stages); ++i) {
    const Stage& stage = stages[i];
    if (stage.first_alike == i)
      shared_stages_.push_back(std::make_unique<SharedStage>(alike[i], host));
    const SharedStage* shared =
        stage.first_alike == i ? shared_stages_.back().get() : calls_[stage.first_alike].shared;
    std::vector<int> inputs;
    for (const Endpoint input : stage.inputs) last_calls[inputs.emplace_back(values.at(input))] = i;
    calls_.push_back({.shared = shared,
                      .repeat = repeats[stage.first_alike]++,
                      .inputs = std::move(inputs),
                      .first_output = num_values_,
                      .num_outputs = static_cast<int>(stage.outputs.size())});
    for (const Endpoint output : stage.outputs) values[output] = num_values_++;
    last_calls.resize(num_values_, i);
  }
  for (const Endpoint result : function.results)
    last_calls[results_.emplace_back(values.at(result))] = -1;
  for (int value = 0; value < num_values_; ++value) {
    if (last_calls[value] >= 0) calls_[last_calls[value]].expiring.push_back(value);
  }
}

std::unique_ptr<const LayeredFunction> LayeredFunction::Find(const FunctionBody& lowered,
                                                             std::span<const ValueInfo> arguments,
                                                             const Plan& exemplar,
                                                             const KernelHost& host) {
  const std::vector<const Node*> nodes = lowered.graph->nodes();
  if (nodes.size() < kFewestNodes ||
      std::ranges::any_of(nodes, [](const Node* node) { return node->effects.writes_resources; }))
    return nullptr;
  const StatusOr<FunctionBody> function =
      host.pipeline.OptimizeForAnyShape(WithoutIdentities(lowered), host);
  if (!function.ok()) return nullptr;
  absl::flat_hash_map<std::string, int> wanted;
  CountSteps(exemplar, 1, wanted);
  std::unique_ptr<const LayeredFunction> found;
  FindLayers(*function, [&](const std::vector<Stage>& stages) {
    std::unique_ptr<const LayeredFunction> layered;
    const StatusOr<std::unique_ptr<const LayeredPlan>> plan = CatchExceptions([&] {
      layered.reset(new LayeredFunction(*function, stages, host));
      return layered->PlanFor(arguments);
    });
    if (!plan.ok()) return INT_MAX;
    absl::flat_hash_map<const Executor*, int> repeats;
    for (const auto& call : (*plan)->calls_) ++repeats[call.executor.get()];
    absl::flat_hash_map<std::string, int> missing = wanted;
    for (const auto& [executor, count] : repeats) CountSteps(executor->plan(), -count, missing);
    int faults = 0;
    for (const auto& [step, count] : missing) faults += std::abs(count);
    if (faults == 0) found = std::move(layered);
    return faults;
  });
  return found;
}

StatusOr<std::unique_ptr<const LayeredPlan>> LayeredFunction::PlanFor(
    std::span<const ValueInfo> arguments) const {
  struct Planned {
    const Call* first;
    std::shared_ptr<const Executor> executor;
    std::shared_ptr<const SharedStage::Weights> weights;
  };
  std::vector<Planned> planned;
  std::unique_ptr<LayeredPlan> layered(new LayeredPlan(*this));
  // What is known of each value, as it would be in one plan.
  std::vector<const ValueInfo*> infos;
  for (const ValueInfo& argument : arguments) infos.push_back(&argument);
  for (const Call& call : calls_) {
    auto same = std::ranges::find_if(planned, [&](const Planned& other) {
      return other.first->shared == call.shared &&
             std::ranges::equal(other.first->inputs, call.inputs,
                                [&](int a, int b) { return AreSame(*infos[a], *infos[b]); });
    });
    if (same == planned.end()) {
      std::vector<ValueInfo> inputs;
      inputs.reserve(call.inputs.size());
      for (const int input : call.inputs) inputs.push_back(*infos[input]);
      RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(call.shared->function(), inputs, host_));
      auto weights = call.shared->WeightsFor(plan.weights);
      auto executor = std::make_shared<const Executor>(std::move(plan), host_);
      layered->bytes_ += executor->bytes() + executor->plan().own_weight_bytes;
      same = planned.insert(same, {&call, std::move(executor), std::move(weights)});
    }
    for (const Endpoint output : same->executor->plan().function.results)
      infos.push_back(&output.info());
    std::shared_ptr<const WeightSet> weights;
    if (same->weights != nullptr) weights = {same->weights, &same->weights->sets[call.repeat]};
    layered->calls_.push_back({same->executor, std::move(weights)});
  }
  return layered;
}

Status LayeredPlan::Run(std::span<const Tensor> arguments, std::span<Tensor> results,
                        const RunControl& control) const {
  std::vector<Tensor> values(function_.num_values_);
  std::ranges::copy(arguments, values.begin());
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < calls_.size(); ++i) {
    const LayeredFunction::Call& call = function_.calls_[i];
    inputs.clear();
    for (const int input : call.inputs) inputs.push_back(values[input]);
    for (const int value : call.expiring) values[value] = {};
    const Status status = calls_[i].executor->Consume(
        inputs, std::span(values).subspan(call.first_output, call.num_outputs), control,
        calls_[i].weights.get());
    // The error names the node of the first repeat.
    if (!status.ok() && call.repeat > 0)
      return status.WithContext(absl::StrCat("in repeat ", call.repeat, " of a layer"));
    RUNNEL_RETURN_IF_ERROR(status);
  }
  for (size_t i = 0; i < results.size(); ++i) results[i] = values[function_.results_[i]];
  return OkStatus();
}

}  // namespace runnel
