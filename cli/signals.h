#pragma once

#include <csignal>

namespace runnel::cli {

// Blocks SIGINT and SIGTERM, and returns them. Call it before any thread starts, so that only a
// sigwait sees them.
inline sigset_t BlockStopSignals() {
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  return stops;
}

}  // namespace runnel::cli
