// A forked child has only the thread that forked, so a lock that another held stays held, and what
// it guards may be half changed. So the calls that take locks are counted, and in a child that was
// forked during another thread's, they all fail. The fork waits for nothing: a call may never end.
//
// Each file that makes such calls declares the two functions for itself.

#include <pthread.h>

#include <atomic>

#include "runnel/core/base/errors.h"

namespace runnel::internal {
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

// If it succeeds, LeaveCall must follow on the same thread. Calls may nest.
Status EnterCall() {
  if (has_lost_a_call) {
    return FailedPrecondition(
        "this process was forked while another thread was in a call to Runnel; fork while none is, "
        "or exec a new program");
  }
  if (depth++ == 0) ++threads_in_calls;
  return OkStatus();
}

void LeaveCall() {
  if (--depth == 0) --threads_in_calls;
}

}  // namespace runnel::internal
