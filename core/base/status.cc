#include "runnel/core/base/status.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <ostream>

namespace runnel {

struct Status::Error {
  StatusCode code;
  std::string message;
  std::atomic<int64_t> owners = 1;
};

Status::Error* Status::Share(Error* error) noexcept {
  ++error->owners;
  return error;
}

void Status::Release(Error* error) noexcept {
  if (--error->owners == 0) delete error;
}

std::string_view StatusCodeName(StatusCode code) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
       "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
       "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
       "UNAUTHENTICATED"});
  const auto index = static_cast<size_t>(code);
  return index < kNames.size() ? kNames[index] : "UNKNOWN";
}

Status::Status(StatusCode code, std::string message) {
  if (code != StatusCode::kOk) error_ = new Error{code, std::move(message)};
}

StatusCode Status::code() const { return ok() ? StatusCode::kOk : error_->code; }

std::string_view Status::message() const { return ok() ? std::string_view() : error_->message; }

std::string Status::ToString() const {
  return ok() ? "OK" : std::string(StatusCodeName(code())) + ": " + error_->message;
}

Status Status::WithContext(std::string_view context) const {
  return ok() ? *this : Status(code(), std::string(context) + ": " + error_->message);
}

std::ostream& operator<<(std::ostream& stream, const Status& status) {
  return stream << status.ToString();
}

StatusError::StatusError(Status status) : status_(std::move(status)), text_(status_.ToString()) {}

namespace internal {

void ThrowStatus(const Status& status) { throw StatusError(status); }

Status ErrorOrInternal(Status status) {
  if (status.ok()) return {StatusCode::kInternal, "a StatusOr was given OK in place of a value"};
  return status;
}

}  // namespace internal
}  // namespace runnel
