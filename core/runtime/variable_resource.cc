#include "runnel/core/runtime/variable_resource.h"

#include <algorithm>
#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

StatusOr<VariableResource*> VariableResource::Of(const Tensor& handle) {
  RUNNEL_ASSIGN_OR_RETURN(const auto handles, handle.values<ResourceHandle>());
  auto* variable =
      handles.size() == 1 ? dynamic_cast<VariableResource*>(handles[0].resource.get()) : nullptr;
  if (variable == nullptr) return InvalidArgument("the handle does not refer to one variable");
  return variable;
}

bool VariableResource::is_initialized() const {
  const std::lock_guard lock(mutex_);
  return value_.has_value();
}

Status VariableResource::CheckHolds(DType dtype, const char* action) const {
  if (!value_.has_value()) {
    return FailedPrecondition("variable '", name_,
                              "' is uninitialized: first run its initializer(), or all of them "
                              "with Session::RunInit, or restore it with a Saver");
  }
  if (value_.dtype() == dtype) return OkStatus();
  return InvalidArgument("Trying to ", action, " variable with wrong dtype. Expected ",
                         value_.dtype(), " got ", dtype, " (variable '", name_, "')");
}

void VariableResource::SetAside(uint64_t version, std::function<void(void*)> rebuild) {
  const std::lock_guard lock(mutex_);
  if (version != version_ || was_rebuilt_ || !IsSoleOwner(value_)) return;
  value_ = BorrowTensor(value_.dtype(), value_.shape(), nullptr);
  rebuild_ = std::move(rebuild);
}

Status VariableResource::Rebuild() const {
  if (!rebuild_) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(value_, AllocateTensor(value_.dtype(), value_.shape()));
  std::exchange(rebuild_, nullptr)(MutableData(value_));
  was_rebuilt_ = true;
  return OkStatus();
}

StatusOr<Tensor> VariableResource::Read(DType dtype) const {
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckHolds(dtype, "read"));
  RUNNEL_RETURN_IF_ERROR(Rebuild());
  return value_;
}

Status VariableResource::Assign(const Tensor& value, BufferPool& pool) {
  const std::lock_guard lock(mutex_);
  if (value_.has_value()) RUNNEL_RETURN_IF_ERROR(CheckHolds(value.dtype(), "assign"));
  ++version_;
  if (IsBorrowed(value) && value_.shape() == value.shape() && IsSoleOwner(value_)) {
    CopyElements(value.dtype(), value.data(), MutableData(value_), value.num_elements());
    return OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(value_, Retain(value, &pool));
  rebuild_ = nullptr;
  return OkStatus();
}

bool VariableResource::Destroy() {
  const std::lock_guard lock(mutex_);
  ++version_;
  rebuild_ = nullptr;
  return std::exchange(value_, Tensor()).has_value();
}

Status VariableResource::Update(std::span<VariableResource* const> variables, DType dtype,
                                BufferPool& pool,
                                FunctionRef<Status(std::span<Tensor* const>)> update) {
  if (variables.size() > kMaxUpdated) return Internal("too many variables in one update");
  // Locking in order of address cannot deadlock.
  std::array<VariableResource*, kMaxUpdated> sorted = {};
  std::ranges::copy(variables, sorted.begin());
  std::ranges::sort(sorted);
  std::array<std::unique_lock<std::mutex>, kMaxUpdated> locks;
  for (size_t i = kMaxUpdated - variables.size(); i < kMaxUpdated; ++i) {
    if (i > 0 && sorted[i] == sorted[i - 1]) {
      return InvalidArgument("variable '", sorted[i]->name_, "' is given twice");
    }
    locks[i] = std::unique_lock(sorted[i]->mutex_);
  }

  std::array<Tensor*, kMaxUpdated> values = {};
  for (size_t i = 0; i < variables.size(); ++i) {
    RUNNEL_RETURN_IF_ERROR(variables[i]->CheckHolds(dtype, "update"));
    RUNNEL_RETURN_IF_ERROR(variables[i]->Rebuild());
    ++variables[i]->version_;
    values[i] = &variables[i]->value_;
    if (!IsSoleOwner(*values[i])) {
      RUNNEL_ASSIGN_OR_RETURN(*values[i], CopyTensor(*values[i], &pool));
    }
  }
  return update(std::span(values).first(variables.size()));
}

}  // namespace runnel
