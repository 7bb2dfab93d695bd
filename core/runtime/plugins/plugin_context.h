// The host's side of a call to a plugin: what is behind the ABI's RunnelContext.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/shape_context.h"
#include "runnel/plugins/api/plugin.h"

namespace runnel {
struct ProviderCall;
}  // namespace runnel

// Exactly one of the first three pointers is set, for the phase that the call is in.
struct RunnelContext {
  runnel::ShapeContext* inferring = nullptr;
  runnel::PrepareContext* preparing = nullptr;
  runnel::KernelContext* running = nullptr;
  // Set in a provider's prepare and run.
  runnel::ProviderCall* claim = nullptr;
  runnel::Status failure = {};

  // The outcome of a call that returned `code`.
  runnel::Status Outcome(RunnelCode code) const;
};

namespace runnel {

// Fills in the functions that take a context.
void AddContextFunctions(RunnelHost& host);

}  // namespace runnel
