// A session's hold on one task of a cluster.

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "runnel/core/distributed/network.h"
#include "runnel/core/distributed/worker.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/graph/graph.h"

namespace runnel::cluster {

// Takes what a _Send gives. The tensor may be borrowed.
using Sender = std::function<Status(const std::string& name, const Tensor& value)>;

// One run of one task's part.
class PartRun {
 public:
  virtual ~PartRun() = default;

  // Hands a tensor to a _Recv. Thread-safe. If the part has failed, Finish says so.
  virtual Status Deliver(const std::string& name, const Tensor& value) = 0;
  // Runs the part, or waits for it. The results are not borrowed.
  virtual Status Finish(std::span<Tensor> results, const Sender& send) = 0;
};

class CompiledPart {
 public:
  virtual ~CompiledPart() = default;
  // The control must outlive the run.
  virtual std::unique_ptr<PartRun> Start(std::vector<Tensor> arguments,
                                         const RunControl& control) const = 0;
  virtual Status WarmUp(std::span<const Shape> /*shapes*/) const { return OkStatus(); }
};

// Thread-safe. It must outlive what it compiles.
class Link {
 public:
  virtual ~Link() = default;

  virtual const std::string& task() const = 0;
  // As the task knows it.
  virtual const Addresses& cluster() const = 0;
  virtual StatusOr<std::unique_ptr<const CompiledPart>> Compile(const FunctionBody& function,
                                                                const RunControl& control) = 0;
};

// What all the links of a session share.
struct LinkContext {
  SessionSettings settings;
  Network network;
  // Set when a task cannot be reached, or has forgotten the session.
  std::atomic<bool> has_lost_a_server = false;
};

// To a worker of this process, with no network between.
StatusOr<std::unique_ptr<Link>> OpenLocalLink(std::shared_ptr<const Worker> worker,
                                              LinkContext& context);

// `task` is empty if the server may be any.
StatusOr<std::unique_ptr<Link>> OpenRemoteLink(const std::string& task, const std::string& address,
                                               LinkContext& context, const RunControl& control);

}  // namespace runnel::cluster
