// Chooses the next token from its logits, in the order of `transformers`: the penalties, the
// temperature, top-k and top-p.

#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::text::internal {

// As in GenerationOptions.
struct Sampling {
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  double repetition_penalty = 1;
  double presence_penalty = 0;
  double frequency_penalty = 0;

  Status Validate() const;
};

class Sampler {
 public:
  Sampler(const Sampling& sampling, uint64_t seed) : sampling_(sampling), random_(seed) {}

  // `earlier` are indices of the logits, which it may change.
  StatusOr<int32_t> Choose(std::span<float> logits, std::span<const int32_t> earlier);

 private:
  struct Candidate {
    float weight;
    int32_t id;
  };

  void Penalize(std::span<float> logits, std::span<const int32_t> earlier) const;
  int32_t Draw(std::span<const float> logits, float largest);

  Sampling sampling_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
  // How often each token was chosen.
  std::map<int32_t, int> chosen_;
};

}  // namespace runnel::text::internal
