// Debug assertions, for Runnel's own invariants. What a model, a file or a caller can get wrong is
// answered with a Status, never with one of these.

#pragma once

#include <cstdio>
#include <cstdlib>

namespace runnel::internal {

#if defined(NDEBUG) && !defined(RUNNEL_DCHECKS)
inline constexpr bool kDChecksAreOn = false;
#else
inline constexpr bool kDChecksAreOn = true;
#endif

[[noreturn]] inline void DCheckFailed(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: a bug in Runnel: %s does not hold\n", file, line, condition);
  std::abort();
}

}  // namespace runnel::internal

// Checked under `-c dbg`, `--config=dchecks` and the sanitizers. Other builds compile the condition
// but never evaluate it, so it must have no effects.
#define RUNNEL_DCHECK(...)                               \
  ((!::runnel::internal::kDChecksAreOn || (__VA_ARGS__)) \
       ? static_cast<void>(0)                            \
       : ::runnel::internal::DCheckFailed(__FILE__, __LINE__, #__VA_ARGS__))
