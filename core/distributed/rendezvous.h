// Named queues of tensors, between a run and what is outside it.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runnel/core/framework/tensor.h"

namespace runnel {

namespace internal {
struct RendezvousAccess;
}

// Where the ops _Send and _Recv, and the caller, hand each other tensors by name. Sending never
// waits, and the tensors of one name arrive in order. Copies refer to the same one. Thread-safe.
class Rendezvous {
 public:
  Rendezvous();
  Rendezvous(const Rendezvous&) = default;
  Rendezvous& operator=(const Rendezvous&) = default;

  Status Send(const std::string& name, const Tensor& value) const;
  // Takes the oldest tensor of that name. NOT_FOUND if none is waiting.
  StatusOr<Tensor> TryReceive(const std::string& name) const;

 private:
  friend struct internal::RendezvousAccess;
  struct State;

  std::shared_ptr<State> state_;
};

class RunControl;

struct internal::RendezvousAccess {
  using Forward = std::function<Status(const std::string& name, const Tensor& value)>;

  // One whose Send only calls `forward`. What it receives comes through Deliver.
  static Rendezvous Forwarding(Forward forward);
  // The value must not be borrowed.
  static void Deliver(const Rendezvous& rendezvous, const std::string& name, Tensor value);

  // Waits until the tensor comes, or the run must stop.
  static StatusOr<Tensor> Receive(const Rendezvous& rendezvous, const std::string& name,
                                  const RunControl& control);
};

}  // namespace runnel
