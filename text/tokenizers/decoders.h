// The "decoder" of a tokenizer.json: a chain of stages, each of which takes tokens one at a time
// and passes on what is certain. So a stream and a whole sequence give the same text.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/base/status.h"
#include "runnel/text/tokenizers/json.h"

namespace runnel::text::tokenizers {

struct StageState {
  // How many tokens came before this one.
  int64_t index = 0;
  std::string held;
  int64_t stripped = 0;
  // The bytes that the stage may still pass on.
  size_t allowance = 0;
};

// It is called with each token, and then with none.
using Stage = std::function<Status(std::optional<std::string_view> token, StageState& state,
                                   FunctionRef<Status(std::string_view)> emit)>;

std::vector<Stage> ReadDecoder(JsonView json);

// One sequence on its way through the stages, which must outlive it.
class Decoding {
 public:
  explicit Decoding(const std::vector<Stage>& stages);

  // Each appends to `text`.
  Status Push(std::string_view token, std::string& text);
  Status Finish(std::string& text);

 private:
  Status Feed(size_t stage, std::optional<std::string_view> token, std::string& text);

  const std::vector<Stage>* stages_;
  std::vector<StageState> states_;
};

}  // namespace runnel::text::tokenizers
