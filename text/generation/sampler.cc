#include "runnel/text/generation/sampler.h"

#include <algorithm>
#include <cmath>

#include "runnel/core/base/errors.h"

namespace runnel::text::internal {

Status Sampling::Validate() const {
  if (!std::isfinite(temperature) || temperature < 0)
    return InvalidArgument("the temperature must be 0 or more, not ", temperature);
  if (top_k < 0) return InvalidArgument("top_k must be 0 or more, not ", top_k);
  if (!(top_p >= 0 && top_p <= 1)) return InvalidArgument("top_p must be in [0, 1], not ", top_p);
  if (!std::isfinite(repetition_penalty) || repetition_penalty <= 0)
    return InvalidArgument("the repetition penalty must be above 0, not ", repetition_penalty);
  if (!std::isfinite(presence_penalty) || !std::isfinite(frequency_penalty))
    return InvalidArgument("the presence and frequency penalties must be finite");
  return OkStatus();
}

void Sampler::Penalize(std::span<float> logits, std::span<const int32_t> earlier) const {
  const auto penalty = static_cast<float>(sampling_.repetition_penalty);
  std::vector<bool> is_done(logits.size());
  for (const int32_t id : earlier) {
    if (!is_done[id]) logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
    is_done[id] = true;
  }
}

int32_t Sampler::Draw(std::span<const float> logits, float largest) {
  const auto is_likelier = [](const Candidate& a, const Candidate& b) {
    return a.weight > b.weight || (a.weight == b.weight && a.id < b.id);
  };
  candidates_.resize(logits.size());
  for (int32_t id = 0; id < std::ssize(logits); ++id) candidates_[id] = {logits[id], id};
  if (const int64_t k = sampling_.top_k; k > 0 && k < std::ssize(logits)) {
    std::ranges::partial_sort(candidates_, candidates_.begin() + k, is_likelier);
    candidates_.resize(k);
  }
  double total = 0;
  for (Candidate& each : candidates_) {
    each.weight = std::exp(static_cast<float>((each.weight - largest) / sampling_.temperature));
    total += each.weight;
  }
  if (sampling_.top_p < 1) {
    // All those below this come to less than what is cut, so they need no sorting.
    const double least = (1 - sampling_.top_p) * total / static_cast<double>(candidates_.size());
    std::erase_if(candidates_, [&](const Candidate& each) { return each.weight < least / 2; });
    std::ranges::sort(candidates_, is_likelier);
    const double wanted = sampling_.top_p * total;
    size_t kept = 1;
    for (total = candidates_[0].weight; total < wanted && kept < candidates_.size(); ++kept)
      total += candidates_[kept].weight;
    candidates_.resize(kept);
  }
  // The standard's distributions differ from one library to another.
  const double drawn = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  double sum = 0;
  for (const Candidate& each : candidates_) {
    sum += each.weight;
    if (sum > drawn) return each.id;
  }
  return candidates_.back().id;
}

StatusOr<int32_t> Sampler::Choose(std::span<float> logits, std::span<const int32_t> earlier) {
  if (sampling_.repetition_penalty != 1) Penalize(logits, earlier);
  for (const auto& [id, count] : chosen_)
    logits[id] -=
        static_cast<float>(sampling_.presence_penalty + count * sampling_.frequency_penalty);
  int32_t best = 0;
  float largest = logits[0];
  for (int32_t id = 1; id < std::ssize(logits) && !std::isnan(largest); ++id) {
    if (logits[id] <= largest) continue;
    best = id;
    largest = logits[id];
  }
  if (!std::isfinite(largest)) return InvalidArgument("the model gave the logit ", largest);
  const int32_t id = sampling_.temperature == 0 ? best : Draw(logits, largest);
  ++chosen_[id];
  return id;
}

}  // namespace runnel::text::internal
