// Turns text into token ids and back, as a Hugging Face tokenizer.json says.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::text {

// The bytes [begin, end) of a text.
struct Offsets {
  int32_t begin = 0;
  int32_t end = 0;

  bool operator==(const Offsets&) const = default;
};

// Each vector has an element for each token.
struct Encoding {
  std::vector<int32_t> ids;
  // What the model calls each token's segment. BERT has 1 for the second text of a pair.
  std::vector<int32_t> type_ids;
  // 0 for padding, otherwise 1.
  std::vector<int32_t> attention_mask;

  // These two are empty unless EncodeOptions::offsets is set. A token is from text 0, from text 1
  // of a pair, or from neither (-1), and then has the offsets {0, 0}.
  std::vector<int32_t> sequence_ids;
  std::vector<Offsets> offsets;
};

enum class Side { kRight, kLeft };

// Which text of a pair loses tokens.
enum class Truncation { kLongestFirst, kOnlyFirst, kOnlySecond };

enum class Padding { kNone, kLongest, kMaxLength };

// As in `transformers`, the caller decides on truncation and padding, and the file does not.
struct EncodeOptions {
  // Whether to put such tokens as [CLS] and [SEP] around the text.
  bool add_special_tokens = true;
  // Whether "[SEP]" in the text is that special token. If not, it is ordinary text.
  bool match_special_tokens = true;
  bool offsets = false;

  // The most tokens, special ones included. 0 is no limit.
  int64_t max_length = 0;
  Truncation truncation = Truncation::kLongestFirst;
  Side truncation_side = Side::kRight;

  Padding padding = Padding::kNone;
  Side padding_side = Side::kRight;
  // By default the file's padding token, or else [PAD] or <pad>.
  std::optional<int32_t> pad_id = std::nullopt;

  // The most threads for a batch. 0 means every CPU that the process may use.
  int threads = 0;
};

struct DecodeOptions {
  bool skip_special_tokens = true;
};

// Thread-safe, and cheap to copy. Texts must be UTF-8.
class Tokenizer {
 public:
  // `path` is a tokenizer.json, or a folder with one. UNIMPLEMENTED names what is not supported.
  static StatusOr<Tokenizer> Load(const std::string& path);
  static StatusOr<Tokenizer> FromJson(std::string_view json);

  StatusOr<Encoding> Encode(std::string_view text, const EncodeOptions& options = {}) const;
  StatusOr<Encoding> EncodePair(std::string_view first, std::string_view second,
                                const EncodeOptions& options = {}) const;

  StatusOr<std::vector<Encoding>> EncodeBatch(std::span<const std::string> texts,
                                              const EncodeOptions& options = {}) const;
  StatusOr<std::vector<Encoding>> EncodePairs(std::span<const std::string> firsts,
                                              std::span<const std::string> seconds,
                                              const EncodeOptions& options = {}) const;

  // Bytes that are not UTF-8 become U+FFFD. An id without a token gives nothing, since many models
  // have more logits than tokens; a negative one is an error.
  StatusOr<std::string> Decode(std::span<const int32_t> ids,
                               const DecodeOptions& options = {}) const;

  // One more than the largest id, added tokens included.
  int32_t vocabulary_size() const;
  std::optional<int32_t> IdOf(std::string_view token) const;
  // Valid while any copy of this tokenizer lives.
  std::optional<std::string_view> TokenOf(int32_t id) const;

 private:
  friend class StreamDecoder;
  struct Impl;

  explicit Tokenizer(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

// Decodes ids as they come. The pieces are whole UTF-8 characters, and together they are what
// Tokenizer::Decode gives. For one thread at a time.
class StreamDecoder {
 public:
  explicit StreamDecoder(const Tokenizer& tokenizer, const DecodeOptions& options = {});
  StreamDecoder(StreamDecoder&&) noexcept;
  StreamDecoder& operator=(StreamDecoder&&) noexcept;
  ~StreamDecoder();

  // The text that `id` completes, which may be none.
  StatusOr<std::string> Next(int32_t id);

  // What was still held back. The next id then starts a new text.
  StatusOr<std::string> Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace runnel::text
