// Each worker has a mailbox. A caller posts its job to idle ones, works on the job itself, and
// takes back the offers that nobody picked up. So there is no queue and no lock, and a sleeping or
// descheduled worker never holds a caller up unless it has started a task.

#include "runnel/core/base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <memory>
#include <thread>
#include <vector>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/cpu.h"

namespace runnel {
namespace {

// Some 100 microseconds: longer than the gap between two steps, far shorter than a time slice.
constexpr int kSpinsBeforeYield = 4000;
// Then a worker offers its CPU to others this many times, for about a millisecond. Waking takes
// long in a virtual machine, and can put it on its caller's CPU.
constexpr int kYieldsBeforeSleep = 2000;

// Handing a task to a spinning worker costs about as much as this many float additions.
constexpr int64_t kMinTaskCost = 32768;

thread_local bool inside_task = false;

class Job {
 public:
  Job(int count, FunctionRef<void(int)> task) : count_(count), task_(task) {}

  void Work() noexcept {
    inside_task = true;
    for (int index = next_++; index < count_; index = next_++) {
      try {
        task_(index);
      } catch (...) {
        if (!failed_.exchange(true)) exception_ = std::current_exception();
      }
    }
    inside_task = false;
  }

  void AddHelper() { ++helpers_; }
  // A helper must not touch the job afterwards: it lives on the caller's stack.
  void RemoveHelper() { --helpers_; }

  void Finish() {
    for (int64_t spins = 0; helpers_ != 0; ++spins) {
      if (spins < kSpinsBeforeYield) {
        CpuRelax();
      } else {
        std::this_thread::yield();
      }
    }
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  const int count_;
  const FunctionRef<void(int)> task_;
  std::atomic<int> next_ = 0;
  std::atomic<int> helpers_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr exception_;
};

class alignas(64) Worker {
 public:
  bool Offer(Job& job) {
    void* idle = nullptr;
    job.AddHelper();
    if (!mailbox_.compare_exchange_strong(idle, &job)) {
      job.RemoveHelper();
      return false;
    }
    if (asleep_.exchange(0) != 0) asleep_.notify_one();
    return true;
  }

  void Withdraw(Job& job) {
    void* offered = &job;
    if (mailbox_ == offered && mailbox_.compare_exchange_strong(offered, nullptr)) {
      job.RemoveHelper();
    }
  }

  [[noreturn]] void Serve() {
    pthread_setname_np(pthread_self(), "runnel-worker");
    const FlushDenormals flush;
    while (true) {
      Job& job = Take();
      job.Work();
      mailbox_ = nullptr;
      job.RemoveHelper();
    }
  }

 private:
  Job& Take() {
    for (int spins = 0;; ++spins) {
      void* offered = mailbox_;
      if (offered != nullptr && mailbox_.compare_exchange_strong(offered, this)) {
        return *static_cast<Job*>(offered);
      }
      if (spins < kSpinsBeforeYield) {
        CpuRelax();
      } else {
        std::this_thread::yield();
      }
      if (spins < kSpinsBeforeYield + kYieldsBeforeSleep) continue;
      asleep_ = 1;
      if (mailbox_ == nullptr) asleep_.wait(1);
      asleep_ = 0;
      spins = 0;
    }
  }

  // Null when idle, a Job when one is on offer, and `this` while working.
  std::atomic<void*> mailbox_ = nullptr;
  std::atomic<int> asleep_ = 0;
};

void Start(std::vector<Worker>& workers) {
  // Signals are for the program's own threads. New threads inherit this mask.
  sigset_t all;
  sigset_t saved;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &saved);
  for (Worker& worker : workers) {
    try {
      std::thread(&Worker::Serve, &worker).detach();
    } catch (const std::exception&) {
      break;  // Offers to workers that never started are withdrawn like any others.
    }
  }
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
}

constinit std::atomic<std::vector<Worker>*> pool = nullptr;

// A forked child has none of the threads, and starts its own.
[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, [] { pool = nullptr; });

std::vector<Worker>& Workers() {
  std::vector<Worker>* started = pool;
  if (started != nullptr) return *started;
  auto fresh = std::make_unique<std::vector<Worker>>(AvailableCpus() - 1);
  if (!pool.compare_exchange_strong(started, fresh.get())) return *started;
  Start(*fresh);
  return *fresh.release();
}

}  // namespace

ThreadShare::ThreadShare(int limit) : limit_(limit > 0 ? limit : AvailableCpus()) {}

int ThreadShare::ReserveHelpers(int wanted) {
  int busy = busy_;
  while (true) {
    const int granted = std::clamp(limit_ - busy, 0, wanted);
    if (granted == 0 || busy_.compare_exchange_weak(busy, busy + granted)) return granted;
  }
}

void ThreadShare::Run(int count, FunctionRef<void(int)> task) {
  if (count <= 1 || limit_ == 1 || inside_task) {
    for (int index = 0; index < count; ++index) task(index);
    return;
  }
  std::vector<Worker>& workers = Workers();
  Job job(count, task);
  ++busy_;
  const int reserved = ReserveHelpers(count - 1);
  size_t asked = 0;
  for (int offers = 0; offers < reserved && asked < workers.size(); ++asked) {
    if (workers[asked].Offer(job)) ++offers;
  }
  job.Work();
  for (size_t i = 0; i < asked; ++i) workers[i].Withdraw(job);
  busy_ -= 1 + reserved;
  job.Finish();
}

int ThreadShare::TasksFor(int64_t count, int64_t cost) const {
  const int64_t items_per_task = CeilDiv(kMinTaskCost, std::max<int64_t>(cost, 1));
  return static_cast<int>(std::clamp<int64_t>(count / items_per_task, 1, limit_));
}

void ThreadShare::ParallelFor(int64_t count, int64_t cost,
                              FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int tasks = TasksFor(count, cost);
  Run(tasks, [&](int index) {
    const IndexRange range = SplitEvenly(count, tasks, index);
    body(range.begin, range.end);
  });
}

}  // namespace runnel
