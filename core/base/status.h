// How Runnel reports failure: a canonical code and a message.

#pragma once

#include <exception>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace runnel {

// The codes that gRPC, Abseil and TensorFlow share, with their numbers.
enum class StatusCode : int {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// "INVALID_ARGUMENT", for example.
std::string_view StatusCodeName(StatusCode code);

// Success, or an error. Cheap to copy, and success allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message);

  Status(const Status& other) : error_(other.ok() ? nullptr : Share(other.error_)) {}
  Status(Status&& other) noexcept : error_(std::exchange(other.error_, nullptr)) {}
  Status& operator=(Status other) noexcept {
    std::swap(error_, other.error_);
    return *this;
  }
  ~Status() {
    if (!ok()) Release(error_);
  }

  bool ok() const { return error_ == nullptr; }
  StatusCode code() const;
  std::string_view message() const;

  // "OK", or "CODE: message".
  std::string ToString() const;

  // The same error with "context: " before its message. Success stays success.
  Status WithContext(std::string_view context) const;

  void IgnoreError() const {}

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Status& status) {
    sink.Append(status.ToString());
  }

 private:
  // Counted by hand: a shared_ptr would put its inline code into every function that can fail.
  struct Error;
  static Error* Share(Error* error) noexcept;
  static void Release(Error* error) noexcept;

  Error* error_ = nullptr;
};

inline Status OkStatus() { return {}; }

std::ostream& operator<<(std::ostream& stream, const Status& status);

// Thrown by asking a StatusOr that holds an error for its value. Nothing else lets one escape.
class StatusError : public std::exception {
 public:
  explicit StatusError(Status status);
  const Status& status() const { return status_; }
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  Status status_;
  std::string text_;
};

namespace internal {
[[noreturn]] void ThrowStatus(const Status& status);
Status ErrorOrInternal(Status status);
}  // namespace internal

// A value, or the error that explains its absence.
template <typename T>
class [[nodiscard]] StatusOr {
 public:
  StatusOr(Status error) : status_(internal::ErrorOrInternal(std::move(error))) {}

  template <typename U = T>
    requires(std::is_convertible_v<U &&, T> && !std::is_same_v<std::remove_cvref_t<U>, Status> &&
             !std::is_same_v<std::remove_cvref_t<U>, StatusOr>)
  StatusOr(U&& value) : value_(std::in_place, std::forward<U>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  const T& value() const& {
    if (!value_.has_value()) internal::ThrowStatus(status_);
    return *value_;
  }
  T& value() & { return const_cast<T&>(std::as_const(*this).value()); }
  // By value, so that the result of a temporary can be looped over.
  T value() && { return std::move(value()); }

  const T& operator*() const& { return value(); }
  T& operator*() & { return value(); }
  T operator*() && { return std::move(value()); }
  const T* operator->() const { return &value(); }
  T* operator->() { return &value(); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace runnel

#define RUNNEL_INTERNAL_PASTE(a, b) a##b
#define RUNNEL_INTERNAL_JOIN(a, b) RUNNEL_INTERNAL_PASTE(a, b)
#define RUNNEL_INTERNAL_UNIQUE(name) RUNNEL_INTERNAL_JOIN(name, __COUNTER__)

// Returns the Status that the expression gives, if it is an error.
#define RUNNEL_RETURN_IF_ERROR(...)                                          \
  do {                                                                       \
    if (::runnel::Status runnel_error = (__VA_ARGS__); !runnel_error.ok()) { \
      return runnel_error;                                                   \
    }                                                                        \
  } while (false)

// Assigns the value of a StatusOr to `target`, which may be a declaration, or returns its error.
#define RUNNEL_ASSIGN_OR_RETURN(target, ...) \
  RUNNEL_INTERNAL_ASSIGN_OR_RETURN(RUNNEL_INTERNAL_UNIQUE(runnel_result_), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses.
#define RUNNEL_INTERNAL_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                                \
  if (!result.ok()) return result.status();                   \
  target = std::move(*result)
// NOLINTEND(bugprone-macro-parentheses)
