#include "runnel/serving/core/generator.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/serving/core/batcher.h"

namespace runnel::serving::internal {

Generator::~Generator() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  has_work_.notify_all();
}

Status Generator::Submit(std::vector<Completion> completions) {
  const std::lock_guard lock(mutex_);
  if (!queue_.empty() && std::ssize(queue_) + std::ssize(completions) > options_.max_queue)
    return Overloaded();
  for (Completion& completion : completions) {
    queue_.push_back({std::move(completion), Clock::now()});
    metrics_.CountEntry();
  }
  has_work_.notify_one();
  return OkStatus();
}

void Generator::FindCache(text::Generation& generation) {
  auto donor = std::ranges::max_element(
      ended_, {}, [&](const text::Generation& each) { return generation.TokensCachedBy(each); });
  if (donor == ended_.end()) return;
  // All chats begin with their template, which is not worth another's long history.
  if (2 * generation.TokensCachedBy(*donor) < donor->cached_tokens()) {
    constexpr size_t kMostKept = 8;
    if (ended_.size() < kMostKept && std::ssize(running_) + std::ssize(ended_) < options_.max_batch)
      return;
    donor = ended_.begin();
  }
  generation.TakeCacheOf(*donor);
  ended_.erase(donor);
}

bool Generator::Admit() {
  std::vector<Completion> admitted;
  {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return is_stopping_ || !queue_.empty() || !running_.empty(); });
    if (queue_.empty() && running_.empty()) return false;
    int64_t room = options_.max_batch - std::ssize(running_);
    std::erase_if(queue_, [&](Job& job) {
      if (!job.completion.cancellation.stop_requested() && room-- <= 0) return false;
      metrics_.CountExit(job.entry);
      admitted.push_back(std::move(job.completion));
      return true;
    });
  }
  for (Completion& completion : admitted) {
    if (!completion.cancellation.stop_requested()) FindCache(completion.generation);
    running_.push_back(std::move(completion));
  }
  return true;
}

void Generator::Step() {
  const auto end = [this](Completion& completion, const Status& status) {
    completion.on_end(status, completion.generation);
    metrics_.CountTokens(std::ssize(completion.generation.ids()));
    if (completion.generation.cached_tokens() > 0)
      ended_.push_back(std::move(completion.generation));
    return true;
  };
  std::erase_if(running_, [&](Completion& each) {
    return each.cancellation.stop_requested() && end(each, Cancelled("the client has left"));
  });
  if (running_.empty()) return;
  std::vector<text::Generation*> generations;
  generations.reserve(running_.size());
  for (Completion& each : running_) generations.push_back(&each.generation);
  metrics_.CountBatch(std::ssize(running_));
  const bool has_failed = !text::Generation::Step(generations).ok();
  std::erase_if(running_, [&](Completion& each) {
    // So one bad text fails alone.
    const Status status =
        has_failed ? text::Generation::Step(std::array{&each.generation}) : OkStatus();
    const std::string piece = each.generation.TakeText();
    const bool goes_on = status.ok() && (piece.empty() || each.on_text(piece));
    return (!goes_on || each.generation.done()) && end(each, status);
  });
}

void Generator::Work() {
  while (Admit()) Step();
}

}  // namespace runnel::serving::internal
