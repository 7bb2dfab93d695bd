#include "runnel/core/distributed/rendezvous.h"

#include <condition_variable>
#include <map>
#include <mutex>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

struct Rendezvous::State {
  // Without a value if none is waiting.
  Tensor Take(const std::string& name) {
    const auto oldest = waiting.lower_bound(name);
    if (oldest == waiting.end() || oldest->first != name) return {};
    return std::move(waiting.extract(oldest).mapped());
  }

  internal::RendezvousAccess::Forward forward;
  std::mutex mutex;
  std::condition_variable sent;
  std::multimap<std::string, Tensor> waiting;
};

Rendezvous::Rendezvous() : state_(std::make_shared<State>()) {}

Status Rendezvous::Send(const std::string& name, const Tensor& value) const {
  if (!value.has_value()) return InvalidArgument("the tensor for '", name, "' has no value");
  if (state_->forward) return state_->forward(name, value);
  RUNNEL_ASSIGN_OR_RETURN(Tensor kept, Retain(value));
  internal::RendezvousAccess::Deliver(*this, name, std::move(kept));
  return OkStatus();
}

Rendezvous internal::RendezvousAccess::Forwarding(Forward forward) {
  const Rendezvous rendezvous;
  rendezvous.state_->forward = std::move(forward);
  return rendezvous;
}

void internal::RendezvousAccess::Deliver(const Rendezvous& rendezvous, const std::string& name,
                                         Tensor value) {
  Rendezvous::State& state = *rendezvous.state_;
  const std::lock_guard lock(state.mutex);
  state.waiting.emplace(name, std::move(value));
  state.sent.notify_all();
}

StatusOr<Tensor> Rendezvous::TryReceive(const std::string& name) const {
  const std::lock_guard lock(state_->mutex);
  if (Tensor value = state_->Take(name); value.has_value()) return value;
  return NotFound("no tensor named '", name, "' is waiting");
}

StatusOr<Tensor> internal::RendezvousAccess::Receive(const Rendezvous& rendezvous,
                                                     const std::string& name,
                                                     const RunControl& control) {
  constexpr std::chrono::milliseconds kBetweenChecks(5);
  Rendezvous::State& state = *rendezvous.state_;
  std::unique_lock lock(state.mutex);
  while (true) {
    if (Tensor value = state.Take(name); value.has_value()) return value;
    RUNNEL_RETURN_IF_ERROR(control.Check());
    state.sent.wait_for(lock, kBetweenChecks);
  }
}

}  // namespace runnel
