#include "runnel/core/base/fork.h"

#include <pthread.h>

#include <atomic>

#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

constinit thread_local int depth = 0;
constinit std::atomic<int> threads_in_calls = 0;
// Written only while the process has one thread.
constinit bool has_lost_a_call = false;

void NoteLostCalls() {
  if (threads_in_calls > (depth > 0 ? 1 : 0)) has_lost_a_call = true;
}

[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, NoteLostCalls);

}  // namespace

ForkGuard::ForkGuard() : is_safe_(!has_lost_a_call) {
  if (depth++ == 0) ++threads_in_calls;
}

ForkGuard::~ForkGuard() {
  if (--depth == 0) --threads_in_calls;
}

Status ForkGuard::status() const {
  if (is_safe_) return OkStatus();
  return FailedPrecondition(
      "this process was forked while another thread was in a call to Runnel; fork while none is, "
      "or exec a new program");
}

}  // namespace runnel
