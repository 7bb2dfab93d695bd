#include <algorithm>
#include <array>
#include <cmath>

#include "cli/command.h"
#include "cli/json.h"
#include "runnel/cc/graph/operators.h"
#include "runnel/cc/nn/losses.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/session/callable.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/text/models/model_folder.h"
#include "runnel/text/models/transformer.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::cli {
namespace {

// The head is a run of its own, so that the logits of a long window are not all held at once.
class Scorer {
 public:
  static StatusOr<Scorer> Create(const Scope& s, const text::Transformer& model,
                                 const nn::Layer& logits, int threads) {
    const Output ids = ops::Placeholder(s, DType::kInt32, {.shape = {1, -1}});
    const Output states = model(s, {ids});
    const Output rows = ops::Placeholder(s, DType::kFloat, {.shape = {-1, model.width}});
    const Output next = ops::Placeholder(s, DType::kInt32, {.shape = {-1}});
    const Output loss = nn::SparseCrossEntropy(s, logits(s, rows), next);
    RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s, {.threads = threads}));
    RUNNEL_ASSIGN_OR_RETURN(const Callable body, Callable::Create(session, {{ids}, {states}}));
    RUNNEL_ASSIGN_OR_RETURN(const Callable head, Callable::Create(session, {{rows, next}, {loss}}));
    return Scorer(body, head);
  }

  // The sum over every token but the first.
  StatusOr<double> NegativeLogLikelihood(std::span<const int32_t> window) const {
    constexpr int64_t kRowsAtOnce = 128;
    const int64_t count = std::ssize(window) - 1;
    RUNNEL_ASSIGN_OR_RETURN(const Tensor ids, Tensor::Borrow({1, count}, window.first(count)));
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> results, body_.Run({&ids, 1}));
    const std::span<const float> states = *results[0].values<float>();
    const int64_t width = results[0].shape().dim(2);
    double sum = 0;
    for (int64_t first = 0; first < count; first += kRowsAtOnce) {
      const int64_t rows = std::min(kRowsAtOnce, count - first);
      const std::array inputs = {
          *Tensor::Borrow({rows, width}, states.subspan(first * width, rows * width)),
          *Tensor::Borrow({rows}, window.subspan(first + 1, rows))};
      RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> mean, head_.Run(inputs));
      sum += static_cast<double>(rows) * *mean[0].scalar<float>();
    }
    return sum;
  }

 private:
  Scorer(const Callable& body, const Callable& head) : body_(body), head_(head) {}

  Callable body_;
  Callable head_;
};

StatusOr<std::vector<int32_t>> ReadIds(const text::internal::ModelFolder& folder,
                                       const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string tokenizer_path, folder.Find("tokenizer.json"));
  RUNNEL_ASSIGN_OR_RETURN(const auto tokenizer, text::Tokenizer::Load(tokenizer_path));
  RUNNEL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path, INT32_MAX));
  StatusOr<text::Encoding> encoding = tokenizer.Encode(contents, {.add_special_tokens = false});
  if (!encoding.ok()) return encoding.status().WithContext(path);
  return std::move(encoding->ids);
}

}  // namespace

Status Perplexity(const Command& command) {
  const TextCommand& given = command.text;
  const Scope s = Scope::NewRootScope();
  RUNNEL_ASSIGN_OR_RETURN(const auto files,
                          text::internal::ModelFolder::Open(given.path, command.readable_folders));
  RUNNEL_ASSIGN_OR_RETURN(const text::Adapter adapter, AdapterOf(command));
  const text::PretrainedOptions options = {
      .adapter = adapter, .weights = given.weights, .threads = command.threads};
  RUNNEL_ASSIGN_OR_RETURN(const auto folder, text::Pretrained::Open(s, files, options));
  RUNNEL_ASSIGN_OR_RETURN(const auto model, text::Transformer::Load(folder));
  if (!model.logits) return InvalidArgument(given.path, " does not predict the next token");
  if (given.context > model.max_length)
    return InvalidArgument("--context is over the model's limit of ", model.max_length);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int32_t> ids, ReadIds(files, given.text_file));
  const int64_t windows = std::ssize(ids) / given.context;
  if (windows == 0)
    return InvalidArgument(given.text_file, " has ", ids.size(), " tokens, fewer than --context");

  RUNNEL_ASSIGN_OR_RETURN(const Scorer scorer,
                          Scorer::Create(s, model, *model.logits, command.threads));
  double total = 0;
  for (int64_t i = 0; i < windows; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const double sum, scorer.NegativeLogLikelihood(std::span(ids).subspan(
                                                  i * given.context, given.context)));
    total += sum;
  }
  const int64_t tokens = windows * (given.context - 1);
  const double perplexity = std::exp(total / static_cast<double>(tokens));
  if (command.json) {
    PrintJson({{"perplexity", perplexity}, {"tokens", tokens}});
  } else {
    PrintLine(absl::StrCat("perplexity ", perplexity, " over ", tokens, " tokens"));
  }
  return OkStatus();
}

}  // namespace runnel::cli
