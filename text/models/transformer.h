// A pretrained transformer of any supported architecture.

#pragma once

#include <functional>
#include <optional>

#include "runnel/text/models/key_value_cache.h"
#include "runnel/text/models/pretrained.h"

namespace runnel::text {

// A batch of texts. Each member is [batch, steps], as in an Encoding.
struct Tokens {
  // int32 or int64.
  Output ids;
  // Zero or false at padding. If unset, there is none.
  Output mask = {};
  // If unset, all are 0. A model that has no segments ignores them.
  Output type_ids = {};

  // These two are only for causal models.
  // int32. If unset, each text begins at 0.
  Output positions = {};
  // From KeyValueCache::Handles, in place of a mask. A token then sees what its cache has, as
  // AttentionCache says, and so a row may hold parts of several texts.
  Output caches = {};
};

// It works eagerly, in a Function and in a graph. Copies share the weights. Thread-safe.
struct Transformer {
  // Of the architecture that the config's `model_type` names. UNIMPLEMENTED names a setting that
  // is not supported.
  static StatusOr<Transformer> Load(const Pretrained& folder);

  // The last hidden states, [batch, steps, width].
  Output operator()(const Scope& scope, const Tokens& tokens, const nn::Mode& mode = {},
                    Location location = Location::current()) const;

  int64_t width = 0;
  // The most steps.
  int64_t max_length = 0;
  // Whether a step sees only those before it.
  bool is_causal = false;
  // Turns states into the logits of the next token. Only a causal model that has its head has it.
  std::optional<nn::Layer> logits = {};
  // The architecture, which operator() calls once it has checked the tokens and set their
  // positions.
  std::function<Output(const Scope&, const Tokens&, const nn::Mode&)> forward = {};
};

}  // namespace runnel::text
