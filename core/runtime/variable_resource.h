#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <string>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/framework/resource.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

class BufferPool;

// The storage of a variable: a copy-on-write buffer. A read shares it, and a write is done in
// place unless a read still holds it. Thread-safe; each call is atomic.
class VariableResource : public Resource {
 public:
  explicit VariableResource(std::string name) : name_(std::move(name)) {}

  // The variable behind a scalar handle.
  static StatusOr<VariableResource*> Of(const Tensor& handle);

  const std::string& name() const { return name_; }
  bool is_initialized() const;
  // It grows with every write.
  uint64_t version() const { return version_; }

  // FAILED_PRECONDITION if uninitialized; INVALID_ARGUMENT if it holds another dtype.
  StatusOr<Tensor> Read(DType dtype) const;

  // Initializes or replaces the value, whose dtype cannot change.
  Status Assign(const Tensor& value, BufferPool& pool);

  // Makes it uninitialized, and returns whether it was initialized.
  bool Destroy();

  // Frees the value if it still has that version and nothing else holds it. `rebuild` writes its
  // elements again when they are needed, after which they are never set aside again.
  void SetAside(uint64_t version, std::function<void(void* elements)> rebuild);

  // As many as an optimizer's update may change at once.
  static constexpr size_t kMaxUpdated = 4;

  // Calls `update` with the values of distinct variables, to change in place while they are locked.
  static Status Update(std::span<VariableResource* const> variables, DType dtype, BufferPool& pool,
                       FunctionRef<Status(std::span<Tensor* const> values)> update);

 private:
  Status CheckHolds(DType dtype, const char* action) const;
  Status Rebuild() const;

  const std::string name_;
  mutable std::mutex mutex_;
  // While it is set aside, this has its type and shape, and no elements.
  mutable Tensor value_;
  mutable std::function<void(void*)> rebuild_;
  mutable bool was_rebuilt_ = false;
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace runnel
