#include "runnel/text/finetune/trainable_lora.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <absl/strings/str_join.h>

#include "runnel/cc/nn/initializers.h"
#include "runnel/core/base/errors.h"
#include "runnel/text/finetune/lora_layers.h"

namespace runnel::text::internal {
namespace {

std::string LastPart(const std::string& name) { return name.substr(name.rfind('.') + 1); }

}  // namespace

TrainableLora::TrainableLora(const FinetuneOptions& options, std::optional<Lora> initial)
    : options_(options), start_(std::move(initial).value_or(Lora{options.rank, options.alpha})) {}

Adapter TrainableLora::adapter() {
  return {std::bind_front(&TrainableLora::Wrap, this),
          std::bind_front(&TrainableLora::Check, this)};
}

bool TrainableLora::Adapts(const std::string& name) const {
  if (BlockOf(name).empty()) return false;
  if (!start_.modules.empty()) return start_.modules.contains(name);
  return options_.targets.empty() ||
         std::ranges::any_of(options_.targets, std::bind_front(IsTarget, name));
}

nn::Layer TrainableLora::Wrap(const Scope& s, const LinearModule& module, const nn::Layer& layer) {
  const std::string name = PeftName(module.name);
  if (!Adapts(name)) return layer;
  Output a;
  Output b;
  if (start_.modules.empty()) {
    // As in PEFT. With B at zero, the model starts out unchanged.
    const double limit = 1 / std::sqrt(module.inputs);
    const std::vector<int64_t> seed = {options_.seed, std::ssize(names_)};
    a = nn::RandomUniform(-limit, limit)(s, {start_.rank, module.inputs}, DType::kFloat, seed);
    b = nn::Constant(0)(s, {module.units, start_.rank}, DType::kFloat, seed);
  } else {
    a = s.AsOutput(start_.modules.at(name).a);
    b = s.AsOutput(start_.modules.at(name).b);
  }
  names_.push_back(name);
  inputs_first_ = module.inputs_first;
  const Variable down = variables_.emplace_back(s, name + ".lora_A", a);
  const Variable up = variables_.emplace_back(s, name + ".lora_B", b);
  return WithLowRank(layer, down, up, start_.scale());
}

Status TrainableLora::Check(const std::vector<LinearModule>& modules) const {
  RUNNEL_RETURN_IF_ERROR(CheckFit(start_, modules).WithContext(options_.initial_adapter));
  for (const auto& [name, pair] : start_.modules) {
    if (!Adapts(name))
      return Unimplemented("'", name, "' is outside the model's blocks, and cannot be trained");
  }
  for (const std::string& target : options_.targets) {
    if (std::ranges::any_of(names_, [&](const auto& name) { return IsTarget(name, target); }))
      continue;
    std::set<std::string> known;
    for (const LinearModule& each : modules) {
      if (!BlockOf(each.name).empty()) known.insert(LastPart(each.name));
    }
    return InvalidArgument("the target '", target, "' is no linear layer of the model's blocks; ",
                           "these are: ", absl::StrJoin(known, ", "));
  }
  return OkStatus();
}

Status TrainableLora::Save(const Session& session, const std::string& folder) const {
  RUNNEL_ASSIGN_OR_RETURN(
      const std::vector<Tensor> values,
      session.Run({.fetches = std::vector<ValueRef>(variables_.begin(), variables_.end())}));
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::ranges::all_of(*values[i].values<float>(), [](float x) { return std::isfinite(x); }))
      return FailedPrecondition("training has diverged: '", variables_[i].name(),
                                "' is not finite");
  }
  Lora lora = {start_.rank, start_.alpha, start_.is_rank_stabilized};
  std::set<std::string> targets(options_.targets.begin(), options_.targets.end());
  for (size_t i = 0; i < names_.size(); ++i) {
    lora.modules[names_[i]] = {values[2 * i], values[2 * i + 1]};
    if (options_.targets.empty())
      targets.insert(start_.modules.empty() ? LastPart(names_[i]) : names_[i]);
  }
  return WriteLora(folder, lora, {options_.model, {targets.begin(), targets.end()}, inputs_first_});
}

}  // namespace runnel::text::internal
