#include "runnel/text/embedding/embedder.h"

#include <algorithm>
#include <atomic>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/session/callable.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/text/embedding/batches.h"
#include "runnel/text/embedding/modules.h"

namespace runnel::text {

using internal::Batch;

struct Embedder::State {
  State(internal::EmbeddingPipeline loaded, const Callable& callable, int limit)
      : pipeline(std::move(loaded)), run(callable), threads(limit) {
    pipeline.encoding.threads = limit;
  }

  int64_t width() const { return pipeline.vectors.shape().dim(1); }

  StatusOr<std::vector<Encoding>> Encode(std::span<const std::string> texts) const {
    if (pipeline.prompt.empty()) return pipeline.tokenizer.EncodeBatch(texts, pipeline.encoding);
    std::vector<std::string> prompted(texts.size(), pipeline.prompt);
    for (size_t i = 0; i < texts.size(); ++i) prompted[i] += texts[i];
    return pipeline.tokenizer.EncodeBatch(prompted, pipeline.encoding);
  }

  // Writes the rows of its texts.
  Status Run(const Batch& batch, std::span<const Encoding> encodings, std::span<float> rows,
             const CallControl& control) const {
    const Shape shape = {std::ssize(batch.texts), batch.length};
    RUNNEL_ASSIGN_OR_RETURN(Tensor ids, Tensor::Zeros(DType::kInt32, shape));
    RUNNEL_ASSIGN_OR_RETURN(Tensor mask, Tensor::Zeros(DType::kBool, shape));
    for (int64_t at = 0; const int64_t text : batch.texts) {
      const std::vector<int32_t>& own = encodings[text].ids;
      std::ranges::copy(own, ids.mutable_values<int32_t>()->begin() + at);
      std::fill_n(mask.mutable_values<bool>()->begin() + at, own.size(), true);
      at += batch.length;
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                            run.Run(std::array{ids, mask}, control));
    const float* next = results[0].values<float>()->data();
    for (const int64_t text : batch.texts) {
      std::copy_n(next, width(), &rows[text * width()]);
      next += width();
    }
    return OkStatus();
  }

  internal::EmbeddingPipeline pipeline;
  Callable run;
  mutable ThreadShare threads;
};

StatusOr<Embedder> Embedder::Load(const std::string& folder, const SessionOptions& options) {
  return CatchExceptions([&]() -> StatusOr<Embedder> {
    RUNNEL_ASSIGN_OR_RETURN(const auto files,
                            internal::ModelFolder::Open(folder, options.readable_folders));
    const Scope s = Scope::NewRootScope();
    const Output ids = ops::Placeholder(s.WithName("ids"), DType::kInt32, {.shape = {-1, -1}});
    const Output mask = ops::Placeholder(s.WithName("mask"), DType::kBool, {.shape = {-1, -1}});
    RUNNEL_ASSIGN_OR_RETURN(const auto pipeline, internal::LoadPipeline(s, files, ids, mask));
    RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s, options));
    RUNNEL_ASSIGN_OR_RETURN(
        const Callable run,
        Callable::Create(session, {.feeds = {ids, mask}, .fetches = {pipeline.vectors}}));
    return Embedder(std::make_shared<State>(pipeline, run, options.threads));
  });
}

StatusOr<Tensor> Embedder::Embed(std::span<const std::string> texts,
                                 const EmbedOptions& options) const {
  return CatchExceptions([&]() -> StatusOr<Tensor> {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Encoding> encodings, state_->Encode(texts));
    std::vector<int64_t> lengths;
    for (const Encoding& encoding : encodings) {
      if (encoding.ids.empty()) return InvalidArgument("text ", lengths.size(), " has no tokens");
      lengths.push_back(std::ssize(encoding.ids));
    }
    const std::vector<Batch> batches = internal::BatchByLength(lengths);
    RUNNEL_ASSIGN_OR_RETURN(Tensor vectors,
                            Tensor::Zeros(DType::kFloat, {std::ssize(texts), width()}));
    RUNNEL_ASSIGN_OR_RETURN(const std::span<float> rows, vectors.mutable_values<float>());

    std::vector<Status> statuses(batches.size());
    const CallControl control = {.cancellation = options.cancellation};
    std::atomic<bool> has_failed = false;
    const auto run = [&](int i) {
      if (!has_failed) statuses[i] = state_->Run(batches[i], encodings, rows, control);
      if (!statuses[i].ok()) has_failed = true;
    };
    // A thread that has a batch to itself never waits for another, and keeps it in its own cache.
    // The last few, which would leave threads idle, are each shared among them all.
    const int count = static_cast<int>(batches.size());
    const int alone = count - count % state_->threads.limit();
    state_->threads.Run(alone, run);
    for (int i = alone; i < count; ++i) run(i);
    for (const Status& status : statuses) RUNNEL_RETURN_IF_ERROR(status);
    if (options.token_counts != nullptr) *options.token_counts = std::move(lengths);
    return vectors;
  });
}

int64_t Embedder::width() const { return state_->width(); }
int64_t Embedder::max_length() const { return state_->pipeline.encoding.max_length; }

}  // namespace runnel::text
