// Radford et al., "Language Models are Unsupervised Multitask Learners".

#include <cmath>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/text/models/architectures.h"
#include "runnel/text/models/layers.h"

namespace runnel::text::internal {
namespace {

auto Block(const Pretrained& at, int64_t index, int64_t width, double epsilon) {
  const Config& config = at.config();
  const int64_t heads = config.Size("n_head");
  config.Demand(width % heads == 0, "n_head", "a divisor of the width");
  const int64_t inner_width = config.Size("n_inner", 4 * width);
  double scale = config.Flag("scale_attn_weights", true) ? std::sqrt(1.0 * heads / width) : 1;
  if (config.Flag("scale_attn_by_inverse_layer_idx", false)) scale /= index + 1;
  const auto linear = [&](const char* name, int64_t inputs, int64_t units) {
    return at.Linear(name, inputs, units, {.inputs_first = true});
  };
  const nn::Sequential project = {at.LayerNorm("ln_1", width, epsilon),
                                  linear("attn.c_attn", width, 3 * width)};
  const nn::Layer dropout = at.Dropout("attn_pdrop", 0.1);
  const nn::Sequential output = {linear("attn.c_proj", width, width),
                                 at.Dropout("resid_pdrop", 0.1)};
  const nn::Sequential feed_forward = {
      at.LayerNorm("ln_2", width, epsilon), linear("mlp.c_fc", width, inner_width),
      at.Activation("activation_function", "gelu_new"), linear("mlp.c_proj", inner_width, width),
      at.Dropout("resid_pdrop", 0.1)};

  return [=](const Scope& s, Output x, const Tokens& in, const nn::Mode& mode) {
    const std::vector<Output> parts = ops::Split(s, 2, SplitHeads(s, project(s, x), 3 * heads), 3);
    const Output attended = Attention(s, parts[0], parts[1], parts[2],
                                      {.mask = in.mask,
                                       .causal = true,
                                       .scale = scale,
                                       .dropout = dropout,
                                       .cache = {in.caches, in.positions, index}},
                                      mode);
    x = output(s, attended, mode) + x;
    return feed_forward(s, x, mode) + x;
  };
}

}  // namespace

Transformer Gpt2(const Pretrained& folder) {
  const Config& config = folder.config();
  config.RefuseUnless("is_causal", "true");
  const int64_t width = config.Size("n_embd");
  const int64_t places = config.Size("n_positions", 1024);
  const int64_t vocabulary = config.Size("vocab_size");
  const double epsilon = config.Number("layer_norm_epsilon", 1e-5);
  const bool is_tied = config.Flag("tie_word_embeddings", true);

  const Pretrained base = folder.Has("transformer") ? folder / "transformer" : folder;
  const nn::Layer words = base.Embedding("wte", vocabulary, width, {is_tied});
  const nn::Layer positions = base.Embedding("wpe", places, width);
  const nn::Layer dropout = base.Dropout("embd_pdrop", 0.1);
  std::vector<decltype(Block(base, 0, width, epsilon))> blocks;
  for (int64_t i = 0; i < config.Size("n_layer") && folder.status().ok(); ++i)
    blocks.push_back(Block(base / "h" / std::to_string(i), i, width, epsilon));
  const nn::Layer norm = base.LayerNorm("ln_f", width, epsilon);

  Transformer model = {.width = width, .max_length = places, .is_causal = true};
  model.forward = [=](const Scope& s, const Tokens& in, const nn::Mode& mode) {
    Output x = dropout(s, words(s, in.ids) + positions(s, in.positions), mode);
    for (const auto& block : blocks) x = block(s, x, in, mode);
    return norm(s, x);
  };
  const LinearOptions head = {.use_bias = false, .is_head = true};
  if (is_tied) {
    model.logits = base.Linear("wte", width, vocabulary, head);
  } else if (folder.Has("lm_head")) {
    model.logits = folder.Linear("lm_head", width, vocabulary, head);
  }
  return model;
}

}  // namespace runnel::text::internal
