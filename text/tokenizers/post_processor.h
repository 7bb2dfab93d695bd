// The "post_processor" of a tokenizer.json, with truncation and padding: all that follows the
// model.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::text::tokenizers {

// The tokens of one text.
struct Tokens {
  std::vector<int32_t> ids;
  // Empty unless asked for.
  std::vector<Offsets> offsets;
};

class PostProcessor {
 public:
  explicit PostProcessor(JsonView json);

  // The offsets in `text` of a token that is spelled so, without its spaces if the file says that.
  Offsets Trim(std::string_view text, Offsets offsets, std::string_view spelling,
               bool is_first) const;

  // Truncates one text or two, and joins them with the special tokens.
  StatusOr<Encoding> Join(std::span<const Tokens> texts, const EncodeOptions& options) const;

 private:
  // One of the texts, or else a special token.
  struct Slot {
    int32_t sequence;
    int32_t type_id;
    int32_t id = 0;
  };
  using Template = std::vector<Slot>;

  static Template ReadTemplate(JsonView json, JsonView special_tokens, int texts);
  void ReadBertOrRoberta(JsonView json, bool is_roberta);
  void ReadTrimming(JsonView json);

  Template single_ = {{0, 0}};
  Template pair_ = {{0, 0}, {1, 1}};
  bool trims_ = false;
  bool keeps_prefix_space_ = false;
};

struct PadToken {
  int32_t id;
  int32_t type_id;
};

void Pad(size_t length, PadToken token, const EncodeOptions& options, Encoding& encoding);

}  // namespace runnel::text::tokenizers
