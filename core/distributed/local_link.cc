#include "runnel/core/base/errors.h"
#include "runnel/core/distributed/link.h"
#include "runnel/core/distributed/rendezvous.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/runtime/compiled_function.h"

namespace runnel::cluster {
namespace {

using internal::RendezvousAccess;

class LocalLink final : public Link {
 public:
  LocalLink(std::shared_ptr<const Worker> worker, std::unique_ptr<const Host> host,
            LinkContext& context)
      : worker_(std::move(worker)), host_(std::move(host)), context_(context) {}

  const std::string& task() const override { return worker_->options().task; }
  const Addresses& cluster() const override { return worker_->options().cluster; }
  StatusOr<std::unique_ptr<const CompiledPart>> Compile(const FunctionBody& function,
                                                        const RunControl& control) override;

  Status CheckServing() const {
    if (!worker_->is_stopped()) return OkStatus();
    context_.has_lost_a_server = true;
    return Unavailable(task(), " has stopped; keep the Server alive while sessions use it");
  }

 private:
  const std::shared_ptr<const Worker> worker_;
  const std::unique_ptr<const Host> host_;
  LinkContext& context_;
};

class LocalRun final : public PartRun {
 public:
  LocalRun(const LocalLink& link, const Runnable& function, std::vector<Tensor> arguments,
           RunControl control)
      : link_(link),
        function_(function),
        arguments_(std::move(arguments)),
        control_(std::move(control)) {
    control_.set_rendezvous(&rendezvous_);
  }

  Status Deliver(const std::string& name, const Tensor& value) override {
    RUNNEL_ASSIGN_OR_RETURN(Tensor kept, Retain(value));
    RendezvousAccess::Deliver(rendezvous_, name, std::move(kept));
    return OkStatus();
  }

  Status Finish(std::span<Tensor> results, const Sender& send) override {
    RUNNEL_RETURN_IF_ERROR(link_.CheckServing());
    send_ = &send;
    return function_.Run(arguments_, results, control_);
  }

 private:
  const LocalLink& link_;
  const Runnable& function_;
  const std::vector<Tensor> arguments_;
  RunControl control_;
  const Sender* send_ = nullptr;
  const Rendezvous rendezvous_ = RendezvousAccess::Forwarding(
      [this](const std::string& name, const Tensor& value) { return (*send_)(name, value); });
};

class LocalPart final : public CompiledPart {
 public:
  LocalPart(const LocalLink& link, std::shared_ptr<const Runnable> function)
      : link_(link), function_(std::move(function)) {}

  std::unique_ptr<PartRun> Start(std::vector<Tensor> arguments,
                                 const RunControl& control) const override {
    return std::make_unique<LocalRun>(link_, *function_, std::move(arguments), control);
  }

  Status WarmUp(std::span<const Shape> shapes) const override { return function_->WarmUp(shapes); }

 private:
  const LocalLink& link_;
  const std::shared_ptr<const Runnable> function_;
};

StatusOr<std::unique_ptr<const CompiledPart>> LocalLink::Compile(const FunctionBody& function,
                                                                 const RunControl& /*control*/) {
  RUNNEL_ASSIGN_OR_RETURN(auto compiled, LowerAndCompile(function, host_->view()));
  return std::make_unique<LocalPart>(*this, std::move(compiled));
}

}  // namespace

StatusOr<std::unique_ptr<Link>> OpenLocalLink(std::shared_ptr<const Worker> worker,
                                              LinkContext& context) {
  RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<const Host> host, worker->NewHost(context.settings));
  return std::make_unique<LocalLink>(std::move(worker), std::move(host), context);
}

}  // namespace runnel::cluster
