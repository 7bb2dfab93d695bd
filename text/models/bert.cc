// Devlin et al., "BERT". RoBERTa and its kin number the positions otherwise. DistilBERT has other
// names, and no segments. Nor has MPNet, whose attention has a bias for each distance.

#include <algorithm>
#include <bit>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/text/models/architectures.h"
#include "runnel/text/models/layers.h"

namespace runnel::text::internal {
namespace {

struct Names {
  // In the config.
  const char *width, *inner_width, *layers, *heads, *activation, *dropout, *attention_dropout;
  // In the weights.
  const char *layer, *query, *key, *value, *output, *attention_norm, *up, *down, *output_norm;
};

// clang-format off
constexpr Names kBert = {
    "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "hidden_act",
    "hidden_dropout_prob", "attention_probs_dropout_prob",
    "encoder.layer", "attention.self.query", "attention.self.key", "attention.self.value",
    "attention.output.dense", "attention.output.LayerNorm",
    "intermediate.dense", "output.dense", "output.LayerNorm"};
constexpr Names kDistilBert = {
    "dim", "hidden_dim", "n_layers", "n_heads", "activation", "dropout", "attention_dropout",
    "transformer.layer", "attention.q_lin", "attention.k_lin", "attention.v_lin",
    "attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"};
constexpr Names kMpNet = {
    "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "hidden_act",
    "hidden_dropout_prob", "attention_probs_dropout_prob",
    "encoder.layer", "attention.attn.q", "attention.attn.k", "attention.attn.v",
    "attention.attn.o", "attention.LayerNorm",
    "intermediate.dense", "output.dense", "output.LayerNorm"};
// clang-format on

auto Block(const Pretrained& at, const Names& names, int64_t width, double epsilon) {
  const int64_t heads = at.config().Size(names.heads);
  at.config().Demand(width % heads == 0, names.heads, "a divisor of the width");
  const int64_t inner_width = at.config().Size(names.inner_width);
  const nn::Layer query = at.Linear(names.query, width, width);
  const nn::Layer key = at.Linear(names.key, width, width);
  const nn::Layer value = at.Linear(names.value, width, width);
  const nn::Layer dropout = at.Dropout(names.attention_dropout, 0.1);
  nn::Layer output = at.Linear(names.output, width, width);
  if (&names != &kDistilBert) output = nn::Sequential{output, at.Dropout(names.dropout, 0.1)};
  const nn::Layer attention_norm = at.LayerNorm(names.attention_norm, width, epsilon);
  const nn::Sequential feed_forward = {
      at.Linear(names.up, width, inner_width), at.Activation(names.activation, "gelu"),
      at.Linear(names.down, inner_width, width), at.Dropout(names.dropout, 0.1)};
  const nn::Layer output_norm = at.LayerNorm(names.output_norm, width, epsilon);

  return [=](const Scope& s, Output x, const Output& mask, const Output& bias,
             const nn::Mode& mode) {
    const auto by_head = [&](const nn::Layer& layer) { return SplitHeads(s, layer(s, x), heads); };
    const Output attended = Attention(s, by_head(query), by_head(key), by_head(value),
                                      {.mask = mask, .bias = bias, .dropout = dropout}, mode);
    x = attention_norm(s, output(s, attended, mode) + x);
    return output_norm(s, feed_forward(s, x, mode) + x);
  };
}

// Padding has its own id as its position, and the other tokens count on from there.
Output RobertaPositions(const Scope& s, const Output& ids, int64_t padding) {
  const Output is_token = ops::Cast(s, ids != padding, DType::kInt32);
  return ops::Cumsum(s, is_token, 1) * is_token + padding;
}

// The bucket of the distance from each query to each key. There are 16 each way: one for each
// distance below 8, and then two for each doubling.
Output MpNetBuckets(const Scope& s, const Output& ids) {
  constexpr int kFarthest = 128;
  std::vector<int32_t> buckets;
  for (int i = -kFarthest; i <= kFarthest; ++i) {
    const int far = std::min<int>(1 + std::bit_width<unsigned>(i * i), 15);
    buckets.push_back((i > 0 ? 16 : 0) + (std::abs(i) < 8 ? std::abs(i) : far));
  }
  const Output steps = Positions(s, ids);
  const Output distances = steps - ops::Transpose(s, steps, {1, 0});
  const Output clipped = ops::Maximum(s, ops::Minimum(s, distances, kFarthest), -kFarthest);
  return ops::GatherV2(s, buckets, clipped + kFarthest, 0);
}

}  // namespace

Transformer Bert(const Pretrained& folder) {
  const Config& config = folder.config();
  config.RefuseUnless("position_embedding_type", R"("absolute")");
  config.RefuseUnless("is_decoder", "false");
  config.RefuseUnless("is_causal", "false");
  const std::string type = config.Text("model_type");
  const bool is_distilled = type == "distilbert";
  const bool is_mpnet = type == "mpnet";
  const bool is_roberta = !is_distilled && type != "bert";
  const Names& names = is_distilled ? kDistilBert : is_mpnet ? kMpNet : kBert;
  if (is_mpnet) config.RefuseUnless("pad_token_id", "1");
  config.RefuseUnless("relative_attention_num_buckets", "32");
  const int64_t width = config.Size(names.width);
  const int64_t places = config.Size("max_position_embeddings", 512);
  const int64_t padding = is_roberta ? config.Index("pad_token_id", 1) : -1;
  config.Demand(padding + 1 < places, "pad_token_id", "below the last position");
  const double epsilon = is_distilled ? 1e-12 : config.Number("layer_norm_eps", 1e-12);

  // A model with a head keeps the rest under a prefix.
  const std::string prefix = is_roberta && !is_mpnet ? "roberta" : type;
  const Pretrained base = folder.Has(prefix) ? folder / prefix : folder;
  const Pretrained at = base / "embeddings";
  const nn::Layer words = at.Embedding("word_embeddings", config.Size("vocab_size"), width);
  const nn::Layer positions = at.Embedding("position_embeddings", places, width);
  std::optional<nn::Layer> segments;
  if (!is_distilled && !is_mpnet)
    segments = at.Embedding("token_type_embeddings", config.Size("type_vocab_size", 2), width);
  std::optional<nn::Layer> biases;
  if (is_mpnet)
    biases = base.Embedding("encoder.relative_attention_bias", 32, config.Size(names.heads));
  const nn::Sequential norm = {at.LayerNorm("LayerNorm", width, epsilon),
                               at.Dropout(names.dropout, 0.1)};
  std::vector<decltype(Block(base, names, width, epsilon))> blocks;
  for (int64_t i = 0; i < config.Size(names.layers) && folder.status().ok(); ++i)
    blocks.push_back(Block(base / names.layer / std::to_string(i), names, width, epsilon));

  const auto forward = [=](const Scope& s, const Tokens& in, const nn::Mode& mode) {
    Output x = words(s, in.ids);
    if (segments) x = x + (*segments)(s, in.type_ids.empty() ? s.AsOutput(0) : in.type_ids);
    x = x + positions(s, is_roberta ? RobertaPositions(s, in.ids, padding) : Positions(s, in.ids));
    x = norm(s, x, mode);
    const Output bias =
        biases ? ops::Transpose(s, (*biases)(s, MpNetBuckets(s, in.ids)), {2, 0, 1}) : Output();
    for (const auto& block : blocks) x = block(s, x, in.mask, bias, mode);
    return x;
  };
  return {.width = width, .max_length = places - padding - 1, .forward = forward};
}

}  // namespace runnel::text::internal
