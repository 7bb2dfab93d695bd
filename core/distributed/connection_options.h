// The settings of the connections within a cluster.

#pragma once

#include <string>

#include "runnel/core/base/duration.h"

namespace runnel {

// The paths of PEM files, for mutual TLS: give all three or none. Each side accepts only a
// certificate that the authority has signed, and a server's must name the host that it is called.
struct TlsFiles {
  std::string authority = {};
  std::string certificate = {};
  std::string key = {};
};

// How a session and the servers of a cluster talk.
struct ConnectionOptions {
  TlsFiles tls = {};
  // A peer that does not answer for this long counts as dead. One that is only busy does answer.
  Duration peer_timeout = Duration::Seconds(30);
  // The deadline of a run that has none of its own.
  Duration run_timeout = Duration::Seconds(3600);
};

}  // namespace runnel
