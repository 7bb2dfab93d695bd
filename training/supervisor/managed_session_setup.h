// What a Supervisor makes a ManagedSession from.

#pragma once

#include <optional>
#include <string>

#include "runnel/training/supervisor/managed_session.h"
#include "runnel/training/supervisor/stop_signals.h"

namespace runnel::training {

struct ManagedSession::Setup {
  Scope scope;
  Session session;
  Hooks hooks;
  std::optional<Variable> global_step;
  bool is_chief;
  // Whether it is one of the ranks of a World.
  bool is_rank;
  // Empty if nothing is to be written.
  std::string logdir;
  bool restored;
  // Null unless signals stop the job.
  const StopSignals* signals;
};

}  // namespace runnel::training
