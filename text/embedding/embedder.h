// Turns texts into vectors, as a folder's sentence-transformers files say.

#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "runnel/cc/session/session_options.h"
#include "runnel/core/framework/tensor.h"

namespace runnel::text {

struct EmbedOptions {
  std::stop_token cancellation = {};
  // If set, it gets the number of tokens that count in each text.
  std::vector<int64_t>* token_counts = nullptr;
};

// Thread-safe, and cheap to copy.
class Embedder {
 public:
  // UNIMPLEMENTED names a module or a setting that is not supported. The folder's symbolic links
  // may lead into the options' `readable_folders`.
  static StatusOr<Embedder> Load(const std::string& folder, const SessionOptions& options = {});

  // A float row for each text, of which only the first max_length() tokens count. Texts are batched
  // by length, so it is fastest to give many at once. A row depends on the other texts only through
  // rounding.
  StatusOr<Tensor> Embed(std::span<const std::string> texts,
                         const EmbedOptions& options = {}) const;

  // Of a row.
  int64_t width() const;
  int64_t max_length() const;

 private:
  struct State;
  explicit Embedder(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace runnel::text
