// Dataset::Prefetch, which has a thread keep a bounded queue of items ready.

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>

#include "runnel/core/base/errors.h"
#include "runnel/training/data/dataset.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

using internal::Cursor;

struct Prefetching {
  internal::StagePtr input;
  int64_t count;
};

class Prefetcher final : public Cursor {
 public:
  Prefetcher(const Prefetching& settings, uint64_t pass)
      : capacity_(settings.count), input_(settings.input->Open(pass)) {}

  StatusOr<bool> Next(Item& item) override {
    if (!thread_.joinable()) RUNNEL_RETURN_IF_ERROR(Start());
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || has_ended_; });
    if (ready_.empty()) return failure_.ok() ? StatusOr<bool>(false) : failure_;
    item = std::move(ready_.front());
    ready_.pop_front();
    lock.unlock();
    changed_.notify_all();
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    return thread_.joinable() ? Cursor::Skip(count) : input_->Skip(count);
  }

  // Whether its thread stayed behind in the process that this one was forked from.
  bool has_lost_its_thread() const { return thread_.joinable() && process_ != getpid(); }

 private:
  Status Start() try {
    process_ = getpid();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      const Status status = CatchExceptions([&] { return Fetch(stop); });
      const std::lock_guard lock(mutex_);
      failure_ = status;
      has_ended_ = true;
      changed_.notify_all();
    });
    return OkStatus();
  } catch (const std::system_error& error) {
    return ResourceExhausted("cannot start a thread to prefetch on: ", error.what());
  }

  Status Fetch(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      Item item;
      RUNNEL_ASSIGN_OR_RETURN(const bool found, input_->Next(item));
      if (!found) break;
      std::unique_lock lock(mutex_);
      ready_.push_back(std::move(item));
      changed_.notify_all();
      changed_.wait(lock, stop, [&] { return std::ssize(ready_) < capacity_; });
    }
    return OkStatus();
  }

  const int64_t capacity_;
  const std::unique_ptr<Cursor> input_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Item> ready_;
  bool has_ended_ = false;
  Status failure_;
  pid_t process_ = 0;
  // Last, so that it stops before the rest is destroyed.
  std::jthread thread_;
};

// A prefetcher that has lost its thread can be neither waited for nor destroyed.
class PrefetchCursor : public Cursor {
 public:
  PrefetchCursor(const Prefetching& settings, uint64_t pass)
      : prefetcher_(std::make_unique<Prefetcher>(settings, pass)) {}
  ~PrefetchCursor() override {
    if (prefetcher_->has_lost_its_thread()) std::ignore = prefetcher_.release();
  }

  StatusOr<bool> Next(Item& item) override {
    if (!prefetcher_->has_lost_its_thread()) return prefetcher_->Next(item);
    return FailedPrecondition("a forked child cannot go on with a pass that its parent prefetches");
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    return prefetcher_->has_lost_its_thread() ? Cursor::Skip(count) : prefetcher_->Skip(count);
  }

 private:
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace

Dataset Dataset::Prefetch(int64_t count) const {
  if (!stage_.ok()) return *this;
  if (count < 1) return Dataset(InvalidArgument("cannot prefetch ", count, " items"));
  return Dataset(internal::StageOf<PrefetchCursor>(Prefetching{*stage_, count}));
}

}  // namespace runnel::data
