// A resource whose handle exists before an op creates its contents.

#pragma once

#include <mutex>
#include <shared_mutex>

#include "runnel/core/framework/resource.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/handles.h"

namespace runnel {

template <typename Contents>
class CreatedResource : public Resource {
 public:
  explicit CreatedResource(std::string name) : name_(std::move(name)) {}

  // The rest are kernels. Input 0 is the handle.

  static StatusOr<Kernel> PrepareHandle(PrepareContext& ctx) {
    return HandleKernel(
        ctx, [](const std::string& name) { return std::make_shared<CreatedResource>(name); });
  }

  static Status IsCreated(KernelContext& ctx) {
    RUNNEL_ASSIGN_OR_RETURN(CreatedResource* const self, Of(ctx));
    const std::shared_lock lock(self->mutex_);
    ctx.output<bool>(0)[0] = self->is_created_;
    return OkStatus();
  }

  template <Status (*Fill)(const KernelContext&, Contents&)>
  static Status Create(KernelContext& ctx) {
    RUNNEL_ASSIGN_OR_RETURN(CreatedResource* const self, Of(ctx));
    Contents contents;
    RUNNEL_RETURN_IF_ERROR(Fill(ctx, contents));
    const std::unique_lock lock(self->mutex_);
    if (!std::exchange(self->is_created_, true)) self->contents_ = std::move(contents);
    return OkStatus();
  }

  template <Status (*Use)(const KernelContext&, const Contents&)>
  static Status Read(KernelContext& ctx) {
    RUNNEL_ASSIGN_OR_RETURN(CreatedResource* const self, Of(ctx));
    const std::shared_lock lock(self->mutex_);
    return self->is_created_ ? Use(ctx, self->contents_) : self->Absent();
  }

  template <Status (*Use)(const KernelContext&, Contents&)>
  static Status Change(KernelContext& ctx) {
    RUNNEL_ASSIGN_OR_RETURN(CreatedResource* const self, Of(ctx));
    const std::unique_lock lock(self->mutex_);
    return self->is_created_ ? Use(ctx, self->contents_) : self->Absent();
  }

 private:
  static StatusOr<CreatedResource*> Of(const KernelContext& ctx) {
    auto* const self =
        dynamic_cast<CreatedResource*>(ctx.input<ResourceHandle>(0)[0].resource.get());
    if (self == nullptr) return InvalidArgument("the handle does not refer to ", Contents::kKind);
    return self;
  }

  Status Absent() const { return NotFound("'", name_, "' has not been created"); }

  const std::string name_;
  std::shared_mutex mutex_;
  bool is_created_ = false;
  Contents contents_;
};

}  // namespace runnel
