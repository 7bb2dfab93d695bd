// Strings, and their way to features.

#include <algorithm>

#include "runnel/cc/onnx/ops/predictions.h"
#include "runnel/cc/ops/lookup_ops.h"
#include "runnel/cc/ops/string_ops.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

using Strings = std::vector<std::string>;

Outputs StringConcat(const Scope& s, const OnnxNode& node) {
  Output a = node.input(0);
  Output b = node.input(1);
  const bool are_alike = a.shape().is_fully_defined() && a.shape() == b.shape();
  if (!are_alike && a.shape().rank() != 0 && b.shape().rank() != 0) {
    const Output shape = ops::BroadcastArgs(s, ShapeOf(s, a), ShapeOf(s, b));
    a = ops::BroadcastTo(s, a, shape);
    b = ops::BroadcastTo(s, b, shape);
  }
  return {ops::StringJoin(s, {a, b})};
}
RUNNEL_ONNX_OP("StringConcat", StringConcat);

Outputs StringSplit(const Scope& s, const OnnxNode& node) {
  const auto [pieces, counts] = ops::SplitStrings(
      s, node.input(0),
      {.delimiter = node.String("delimiter", ""), .maxsplit = node.Int("maxsplit", -1)});
  return {pieces, counts};
}
RUNNEL_ONNX_OP("StringSplit", StringSplit, {.attributes = "delimiter maxsplit"});

Outputs RegexFullMatch(const Scope& s, const OnnxNode& node) {
  return {ops::StaticRegexFullMatch(s, node.input(0), node.String("pattern"))};
}
RUNNEL_ONNX_OP("RegexFullMatch", RegexFullMatch, {.attributes = "pattern"});

// Which letters have a case, as StringLower's `encoding` says it.
std::string EncodingOf(const OnnxNode& node) {
  const std::string locale = node.String("locale", "");
  const std::string language = locale.substr(0, locale.find_first_of("_-."));
  if (language == "tr" || language == "az") Unsupported(absl::StrCat("the locale ", locale));
  return locale == "C" || locale == "POSIX" ? "" : "utf-8";
}

// If no word is left, one empty string is.
Output WithoutStopWords(const Scope& s, const OnnxNode& node, const Strings& stop_words) {
  const Output& x = node.input(0);
  const int rank = RankOf(x);
  Require(rank == 1 || rank == 2, "the input must be a vector or one row");
  const Output words = rank == 1 ? x : ops::Squeeze(s, x, {.squeeze_dims = {0}});
  Output positions;
  if (node.Flag("is_case_sensitive")) {
    positions = ops::IndexOf(s, words, stop_words);
  } else {
    const ops::StringLowerOptions options = {.encoding = EncodingOf(node)};
    positions =
        ops::IndexOf(s, ops::StringLower(s, words, options),
                     ops::StringLower(Scope::NewEagerScope(), stop_words, options).tensor());
  }
  const Output kept = ops::GatherNd(s, words, ops::Where(s, positions == std::ssize(stop_words)));
  const Output count = ops::Maximum(s, SizeAt(s, kept, 0), 1);
  const Output rest =
      ops::Slice(s, ops::ConcatV2(s, {kept, Strings(1)}, 0), Integers{0}, Join(s, {count}));
  return rank == 1 ? rest : ops::ExpandDims(s, rest, 0);
}

Outputs StringNormalizer(const Scope& s, const OnnxNode& node) {
  enum Action { kNone, kLower, kUpper };
  const int action = ChoiceOf("case_change_action", node.String("case_change_action", "NONE"),
                              {"NONE", "LOWER", "UPPER"});
  const Strings stop_words = node.Strings("stopwords");
  const Output words = stop_words.empty() ? node.input(0) : WithoutStopWords(s, node, stop_words);
  if (action == kNone) return {words};
  return {action == kLower ? ops::StringLower(s, words, {.encoding = EncodingOf(node)})
                           : ops::StringUpper(s, words, {.encoding = EncodingOf(node)})};
}
RUNNEL_ONNX_OP("StringNormalizer", StringNormalizer,
               {.attributes = "case_change_action is_case_sensitive locale stopwords",
                .note = "Case follows Unicode's general rules, so Turkish and Azerbaijani locales "
                        "are refused."});

Outputs Tokenizer(const Scope& s, const OnnxNode& node) {
  ops::TokenizeOptions options = {.are_separators = node.Has("separators"),
                                  .min_length = node.Int("mincharnum"),
                                  .mark = node.Flag("mark"),
                                  .padding = node.String("pad_value")};
  Strings patterns =
      options.are_separators ? node.Strings("separators") : Strings{node.String("tokenexp")};
  // Either of these asks for every character, even a line break.
  if (patterns == Strings{options.are_separators ? "" : "."}) {
    patterns = {"(?s)."};
    options.are_separators = false;
  }
  return {ops::Tokenize(s, node.input(0), patterns, options)};
}
RUNNEL_ONNX_OP("com.microsoft.Tokenizer", Tokenizer,
               {.attributes = "mark mincharnum pad_value separators tokenexp"});

// `pool` holds all 1-grams, then all 2-grams, and so on. Only those of the wanted lengths are kept.
template <typename T>
Output CountNGrams(const Scope& s, const OnnxNode& node, const std::vector<T>& pool) {
  const int64_t shortest = node.Int("min_gram_length");
  const int64_t longest = node.Int("max_gram_length");
  Require(shortest >= 1 && shortest <= longest, "no n-gram has from ", shortest, " to ", longest,
          " tokens");
  Require(!pool.empty(), "it has no pool for an input of type ", node.input(0).dtype());
  Integers starts = node.Ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  Require(starts[0] >= 0 && std::ranges::is_sorted(starts),
          "ngram_counts must be rising positions in the pool");
  const Integers all_columns = node.Ints("ngram_indexes");
  Require(!all_columns.empty(), "ngram_indexes is missing");

  std::vector<T> kept;
  Integers splits = {0};
  Integers columns;
  size_t gram = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    Require((starts[length] - starts[length - 1]) % length == 0, "the pool has a part of a ",
            length, "-gram");
    for (int64_t i = starts[length - 1]; i < starts[length]; i += length, ++gram) {
      Require(gram < all_columns.size(), "ngram_indexes must have a value for each n-gram");
      if (length < shortest || length > longest) continue;
      kept.insert(kept.end(), pool.begin() + i, pool.begin() + i + length);
      splits.push_back(std::ssize(kept));
      columns.push_back(all_columns[gram]);
    }
  }
  const auto [least, greatest] = std::ranges::minmax(all_columns);
  Require(least >= 0 && greatest < kMaxElements, "ngram_indexes has a value out of range");
  return ops::CountNGrams(s, CastTo(s, node.input(0), kDTypeOf<T>), kept, splits, columns,
                          greatest + 1, {.max_skip = node.Int("max_skip_count")});
}

// The weights go by column, as in ONNX Runtime and the standard's reference code. Its text has them
// in the order of the pool.
Outputs TfIdfVectorizer(const Scope& s, const OnnxNode& node) {
  enum Mode { kTf, kIdf, kTfIdf };
  const int mode = ChoiceOf("mode", node.String("mode"), {"TF", "IDF", "TFIDF"});
  Output counts = node.input(0).dtype() == DType::kString
                      ? CountNGrams(s, node, node.Strings("pool_strings"))
                      : CountNGrams(s, node, node.Ints("pool_int64s"));
  if (mode == kIdf) counts = ops::Minimum(s, counts, 1);
  std::vector<float> weights = node.Floats("weights");
  if (mode == kTf || std::ranges::count(weights, 1) == std::ssize(weights)) return {counts};
  const int64_t columns = std::ranges::max(node.Ints("ngram_indexes")) + 1;
  Require(std::ssize(weights) >= columns, "it has ", weights.size(), " weights for ", columns,
          " columns");
  weights.resize(columns);
  return {counts * weights};
}
RUNNEL_ONNX_OP("TfIdfVectorizer", TfIdfVectorizer,
               {.attributes = "max_gram_length max_skip_count min_gram_length mode ngram_counts "
                              "ngram_indexes pool_int64s pool_strings weights"});

Outputs MurmurHash3(const Scope& s, const OnnxNode& node) {
  const Output hashes = ops::MurmurHash3(s, node.input(0), {.seed = node.Int("seed", 0)});
  return {node.Flag("positive", true) ? hashes : ops::Bitcast(s, hashes, DType::kInt32)};
}
RUNNEL_ONNX_OP("com.microsoft.MurmurHash3", MurmurHash3, {.attributes = "positive seed"});

}  // namespace
}  // namespace runnel::onnx
