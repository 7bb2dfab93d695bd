// A forked child has only the thread that forked, so a lock that another held stays held, and what
// it guards may be half changed. So the calls that take locks are counted, and in a child that was
// forked during another thread's, they all fail. The fork waits for nothing: a call may never end.

#pragma once

#include "runnel/core/base/status.h"

namespace runnel {

// While it lives, this thread counts as being in a call. Guards may nest.
class ForkGuard {
 public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;

  // The call may take locks only if this is OK.
  Status status() const;

 private:
  bool is_safe_;
};

}  // namespace runnel
