// OpenAI's completions and chat completions, whole or as a stream.

#include <ctime>
#include <random>

#include "runnel/core/base/errors.h"
#include "runnel/serving/core/generator.h"
#include "runnel/serving/protocols/http_call.h"
#include "runnel/serving/protocols/openai_prompts.h"
#include "runnel/serving/protocols/stop_filter.h"

namespace runnel::serving::internal {
namespace {

// Only the generator's thread uses it.
class Answer {
 public:
  Answer(HttpCallPtr call, const CompletionRequest& request, bool is_chat)
      : call_(std::move(call)),
        is_chat_(is_chat),
        streams_(request.streams),
        streams_usage_(request.streams && request.streams_usage),
        unfinished_(request.generations.size()) {
    for (size_t i = 0; i < request.generations.size(); ++i) {
      choices_.push_back({StopFilter(request.stops), request.echoes[i / request.copies]});
      if (i % request.copies == 0)
        prompt_tokens_ += std::ssize(request.generations[i].prompt_ids());
    }
    std::random_device random;
    head_ = {
        {"id", absl::StrCat(is_chat ? "chatcmpl-" : "cmpl-", absl::Hex(random(), absl::kZeroPad8),
                            absl::Hex(random(), absl::kZeroPad8))},
        {"object", !is_chat   ? "text_completion"
                   : streams_ ? "chat.completion.chunk"
                              : "chat.completion"},
        {"created", std::time(nullptr)},
        {"model", call_->version().model}};
  }

  bool Add(size_t index, const std::string& piece) {
    Choice& choice = choices_[index];
    Guard([&] {
      choice.text += choice.filter.Next(piece);
      if (streams_) SendText(index);
    });
    return !choice.filter.has_stopped() && !call_->has_ended();
  }

  void End(size_t index, const Status& status, const text::Generation& generation) {
    if (!status.ok()) return call_->Fail(status);
    Guard([&] {
      Choice& choice = choices_[index];
      choice.text += choice.filter.Finish();
      const bool has_stopped =
          choice.filter.has_stopped() || generation.stop_reason() == text::StopReason::kEndToken;
      choice.reason = has_stopped ? "stop" : "length";
      tokens_ += std::ssize(generation.ids());
      if (streams_) {
        SendText(index);
        SendChunk(ChoiceOf(index, {}, choice.reason));
      }
      if (--unfinished_ == 0) Finish();
    });
  }

 private:
  struct Choice {
    StopFilter filter;
    // What has not been sent.
    std::string text;
    const char* reason = nullptr;
    bool has_begun = false;
  };

  template <typename Body>
  void Guard(const Body& body) {
    const Status status = CatchExceptions([&] {
      body();
      return OkStatus();
    });
    if (!status.ok()) call_->Fail(status);
  }

  json::object ChoiceOf(size_t index, json::object message, const char* reason) const {
    json::object choice = {{"index", index}};
    if (is_chat_) {
      choice[streams_ ? "delta" : "message"] = std::move(message);
    } else {
      choice["text"] = message.contains("content") ? message["content"] : "";
    }
    choice["logprobs"] = nullptr;
    choice["finish_reason"] = reason != nullptr ? json::value(reason) : json::value();
    return choice;
  }

  void SendChunk(json::object choice) {
    head_["choices"].emplace_array().push_back(std::move(choice));
    if (streams_usage_) head_["usage"] = nullptr;
    call_->SendEvent(Dump(head_));
  }

  void SendText(size_t index) {
    Choice& choice = choices_[index];
    if (is_chat_ && !std::exchange(choice.has_begun, true))
      SendChunk(ChoiceOf(index, {{"role", "assistant"}, {"content", ""}}, nullptr));
    if (!choice.text.empty())
      SendChunk(ChoiceOf(index, {{"content", std::exchange(choice.text, "")}}, nullptr));
  }

  void Finish() {
    json::array& choices = head_["choices"].emplace_array();
    for (size_t i = 0; !streams_ && i < choices_.size(); ++i) {
      choices.push_back(
          ChoiceOf(i, {{"role", "assistant"}, {"content", choices_[i].text}, {"refusal", nullptr}},
                   choices_[i].reason));
    }
    head_["usage"] = json::object{{"prompt_tokens", prompt_tokens_},
                                  {"completion_tokens", tokens_},
                                  {"total_tokens", prompt_tokens_ + tokens_}};
    if (!streams_) return call_->RespondJson(Dump(head_)).IgnoreError();
    if (streams_usage_) call_->SendEvent(Dump(head_));
    call_->SendEvent("[DONE]", /*is_last=*/true);
  }

  const HttpCallPtr call_;
  const bool is_chat_;
  const bool streams_;
  const bool streams_usage_;
  json::object head_;
  std::vector<Choice> choices_;
  size_t unfinished_;
  int64_t prompt_tokens_ = 0;
  int64_t tokens_ = 0;
};

}  // namespace

Status ServeCompletions(const HttpCallPtr& call, bool is_chat) {
  RUNNEL_ASSIGN_OR_RETURN(const json::value body,
                          ParseObject(std::exchange(call->request().body, {})));
  Fields fields(&body, "the body");
  RUNNEL_RETURN_IF_ERROR(BindOpenAiModel(*call, fields, ModelKind::kLanguageModel));
  const Version& version = call->version();
  RUNNEL_ASSIGN_OR_RETURN(
      CompletionRequest request,
      ReadCompletionRequest(fields, *version.servable->language_model(), is_chat));
  const auto answer = std::make_shared<Answer>(call, request, is_chat);
  std::vector<Completion> completions;
  completions.reserve(request.generations.size());
  for (size_t i = 0; i < request.generations.size(); ++i) {
    completions.push_back({std::move(request.generations[i]), call->cancellation(),
                           [=](const std::string& piece) { return answer->Add(i, piece); },
                           [=](const Status& status, const text::Generation& generation) {
                             answer->End(i, status, generation);
                           }});
  }
  return version.generator->Submit(std::move(completions));
}

}  // namespace runnel::serving::internal
