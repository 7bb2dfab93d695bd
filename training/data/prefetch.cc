#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "runnel/core/base/errors.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

using internal::Cursor;

struct Prefetching {
  internal::StagePtr input;
  int64_t count;
};

class PrefetchCursor : public Cursor {
 public:
  PrefetchCursor(const Prefetching& settings, uint64_t pass)
      : capacity_(settings.count), input_(settings.input->Open(pass)) {}

  StatusOr<bool> Next(Item& item) override {
    if (!thread_.joinable())
      thread_ = std::jthread([this](const std::stop_token& stop) { Fetch(stop); });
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

 private:
  void Fetch(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      Item item;
      const StatusOr<bool> found = CatchExceptions([&] { return input_->Next(item); });
      std::unique_lock lock(mutex_);
      failure_ = found.status();
      has_ended_ = !found.ok() || !*found;
      if (!has_ended_) ready_.push_back(std::move(item));
      changed_.notify_all();
      if (has_ended_) return;
      changed_.wait(lock, stop, [&] { return std::ssize(ready_) < capacity_; });
    }
  }

  const int64_t capacity_;
  const std::unique_ptr<Cursor> input_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Item> ready_;
  bool has_ended_ = false;
  Status failure_;
  // Last, so that it stops before the rest is destroyed.
  std::jthread thread_;
};

}  // namespace

Dataset Dataset::Prefetch(int64_t count) const {
  if (!stage_.ok()) return *this;
  if (count < 1) return Dataset(InvalidArgument("cannot prefetch ", count, " items"));
  return internal::DatasetOf<PrefetchCursor>(Prefetching{*stage_, count});
}

}  // namespace runnel::data
