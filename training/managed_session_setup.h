#pragma once

#include <optional>
#include <string>

#include "runnel/training/managed_session.h"
#include "runnel/training/stop_signals.h"

namespace runnel::training {

struct ManagedSession::Setup {
  Scope scope;
  Session session;
  Hooks hooks;
  std::optional<Variable> global_step;
  bool is_chief;
  // Empty if nothing is to be written.
  std::string logdir;
  bool restored;
  // Null unless signals stop the job.
  const StopSignals* signals;
};

}  // namespace runnel::training
