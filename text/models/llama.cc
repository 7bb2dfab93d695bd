// Touvron et al., "LLaMA". Mistral adds a sliding window, Qwen 2 biases, and Qwen 3 norms of the
// queries and keys. SmolLM 3 leaves some layers without positions.

#include <algorithm>
#include <numbers>

#include "runnel/cc/graph/operators.h"
#include "runnel/text/models/architectures.h"
#include "runnel/text/models/layers.h"

namespace runnel::text::internal {
namespace {

std::vector<double> FrequenciesOf(const Config& config, int64_t head_size) {
  // Version 5 of `transformers` has the second name.
  const Config rope =
      config.Section(config.Has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  for (const Config& each : {config, rope}) each.RefuseUnless("partial_rotary_factor", "1");
  const Config& with_base = rope.Has("rope_theta") ? rope : config;
  const double base =
      with_base.Number("rope_theta", config.Text("model_type") == "smollm3" ? 2e6 : 1e4);
  with_base.Demand(base >= 1, "rope_theta", "at least 1");
  std::vector<double> frequencies = RotaryFrequencies(head_size, base);
  const char* const key = rope.Has("rope_type") ? "rope_type" : "type";
  const std::string scaling = rope.Text(key, "default");
  if (scaling != "default" && scaling != "linear" && scaling != "llama3") rope.Refuse(key);
  rope.RefuseOthersThan({"rope_type", "type", "rope_theta", "partial_rotary_factor", "factor",
                         "low_freq_factor", "high_freq_factor",
                         "original_max_position_embeddings"});
  if (scaling == "default") return frequencies;
  const double factor = rope.Number("factor");
  rope.Demand(factor > 0, "factor", "positive");
  for (double& frequency : frequencies) {
    // Llama 3 slows only the waves that turn few times in its original context.
    double kept = 0;
    if (scaling == "llama3") {
      const double low = rope.Number("low_freq_factor");
      const double high = rope.Number("high_freq_factor");
      rope.Demand(high > low, "high_freq_factor", "above low_freq_factor");
      const double turns =
          frequency * rope.Size("original_max_position_embeddings") / (2 * std::numbers::pi);
      kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    }
    frequency *= kept + (1 - kept) / factor;
  }
  return frequencies;
}

bool HasPositions(const Config& config, int64_t layer) {
  if (config.Text("model_type") != "smollm3") return true;
  const std::vector<Config> flags = config.Items("no_rope_layers");
  if (flags.empty()) return (layer + 1) % config.Size("no_rope_layer_interval", 4) != 0;
  config.Demand(layer < std::ssize(flags), "no_rope_layers", "as long as there are layers");
  return layer < std::ssize(flags) && flags[layer].Index("") != 0;
}

auto Block(const Pretrained& at, int64_t index, int64_t width, double epsilon) {
  const Config& config = at.config();
  const std::string type = config.Text("model_type");
  const int64_t heads = config.Size("num_attention_heads");
  const int64_t groups = config.Size("num_key_value_heads", heads);
  config.Demand(heads % groups == 0, "num_key_value_heads", "a divisor of num_attention_heads");
  const int64_t size = config.Size("head_dim", type == "qwen3" ? 128 : width / heads);
  config.Demand(size > 0 && size % 2 == 0, "head_dim", "even");
  const int64_t inner_width = config.Size("intermediate_size");
  const bool is_windowed = type == "mistral" && !config.IsNull("sliding_window");
  const int64_t window = is_windowed ? config.Size("sliding_window", 4096) : 0;
  const bool has_bias = config.Flag("attention_bias", false);
  const LinearOptions qkv = {.use_bias = has_bias || type == "qwen2"};
  const LinearOptions mlp = {.use_bias = config.Flag("mlp_bias", false)};
  const auto head_norm = [&](const char* name) {
    return type == "qwen3" ? at.RmsNorm(name, size, epsilon)
                           : nn::Layer([](const Scope&, const Output& x) { return x; });
  };

  const nn::Layer attention_norm = at.RmsNorm("input_layernorm", width, epsilon);
  const nn::Layer query = at.Linear("self_attn.q_proj", width, heads * size, qkv);
  const nn::Layer key = at.Linear("self_attn.k_proj", width, groups * size, qkv);
  const nn::Layer value = at.Linear("self_attn.v_proj", width, groups * size, qkv);
  const nn::Layer query_norm = head_norm("self_attn.q_norm");
  const nn::Layer key_norm = head_norm("self_attn.k_norm");
  const nn::Layer dropout = at.Dropout("attention_dropout", 0);
  const nn::Layer output = at.Linear("self_attn.o_proj", heads * size, width, {has_bias});
  const nn::Layer mlp_norm = at.RmsNorm("post_attention_layernorm", width, epsilon);
  const nn::Sequential gate = {at.Linear("mlp.gate_proj", width, inner_width, mlp),
                               at.Activation("hidden_act", "silu")};
  const nn::Layer up = at.Linear("mlp.up_proj", width, inner_width, mlp);
  const nn::Layer down = at.Linear("mlp.down_proj", inner_width, width, mlp);
  // By now the weights vouch for the size.
  const std::vector<double> frequencies = at.status().ok() && HasPositions(config, index)
                                              ? FrequenciesOf(config, size)
                                              : std::vector<double>();

  return [=](const Scope& s, Output x, const Tokens& in, const nn::Mode& mode) {
    const auto placed = [&](const Output& y) {
      return frequencies.empty() ? y : Rotary(s, y, in.positions, frequencies);
    };
    Output y = attention_norm(s, x);
    const Output attended = Attention(s, placed(query_norm(s, SplitHeads(s, query(s, y), heads))),
                                      placed(key_norm(s, SplitHeads(s, key(s, y), groups))),
                                      SplitHeads(s, value(s, y), groups),
                                      {.mask = in.mask,
                                       .causal = true,
                                       .window = window,
                                       .dropout = dropout,
                                       .cache = {in.caches, in.positions, index}},
                                      mode);
    x = output(s, attended) + x;
    y = mlp_norm(s, x);
    return down(s, gate(s, y) * up(s, y)) + x;
  };
}

}  // namespace

Transformer Llama(const Pretrained& folder) {
  const Config& config = folder.config();
  config.RefuseUnless("is_causal", "true");
  config.RefuseUnless("use_sliding_window", "false");
  config.RefuseUnless("rope_interleaved", "false");
  for (const Config& kind : config.Items("layer_types"))
    kind.RefuseUnless("", R"("full_attention")");
  if (config.Text("model_type") == "mistral") config.RefuseUnless("layer_types", "null");
  const int64_t width = config.Size("hidden_size");
  const int64_t vocabulary = config.Size("vocab_size");
  const double epsilon = config.Number("rms_norm_eps", 1e-6);
  const bool is_tied = config.Flag("tie_word_embeddings", config.Text("model_type") == "smollm3");

  const Pretrained base = folder.Has("model") ? folder / "model" : folder;
  const nn::Layer words = base.Embedding("embed_tokens", vocabulary, width, {is_tied});
  std::vector<decltype(Block(base, 0, width, epsilon))> blocks;
  for (int64_t i = 0; i < config.Size("num_hidden_layers") && folder.status().ok(); ++i)
    blocks.push_back(Block(base / "layers" / std::to_string(i), i, width, epsilon));
  const nn::Layer norm = base.RmsNorm("norm", width, epsilon);

  Transformer model = {
      .width = width, .max_length = config.Size("max_position_embeddings"), .is_causal = true};
  model.forward = [=](const Scope& s, const Tokens& in, const nn::Mode& mode) {
    Output x = words(s, in.ids);
    for (const auto& block : blocks) x = block(s, x, in, mode);
    return norm(s, x);
  };
  const LinearOptions head = {.use_bias = false, .is_head = true};
  if (is_tied) {
    model.logits = base.Linear("embed_tokens", width, vocabulary, head);
  } else if (folder.Has("lm_head")) {
    model.logits = folder.Linear("lm_head", width, vocabulary, head);
  }
  return model;
}

}  // namespace runnel::text::internal
