// Builds errors from pieces of text, numbers, shapes and types.

#pragma once

#include <exception>
#include <new>

#include <absl/strings/str_cat.h>

#include "runnel/core/base/status.h"

namespace runnel {

template <typename... Pieces>
[[gnu::cold]] Status Cancelled(const Pieces&... pieces) {
  return {StatusCode::kCancelled, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status InvalidArgument(const Pieces&... pieces) {
  return {StatusCode::kInvalidArgument, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status DeadlineExceeded(const Pieces&... pieces) {
  return {StatusCode::kDeadlineExceeded, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status NotFound(const Pieces&... pieces) {
  return {StatusCode::kNotFound, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status AlreadyExists(const Pieces&... pieces) {
  return {StatusCode::kAlreadyExists, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status ResourceExhausted(const Pieces&... pieces) {
  return {StatusCode::kResourceExhausted, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status FailedPrecondition(const Pieces&... pieces) {
  return {StatusCode::kFailedPrecondition, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status Aborted(const Pieces&... pieces) {
  return {StatusCode::kAborted, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status OutOfRange(const Pieces&... pieces) {
  return {StatusCode::kOutOfRange, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status Unimplemented(const Pieces&... pieces) {
  return {StatusCode::kUnimplemented, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status Internal(const Pieces&... pieces) {
  return {StatusCode::kInternal, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status Unavailable(const Pieces&... pieces) {
  return {StatusCode::kUnavailable, absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[gnu::cold]] Status DataLoss(const Pieces&... pieces) {
  return {StatusCode::kDataLoss, absl::StrCat(pieces...)};
}

// Calls `body`, which returns a Status or a StatusOr, and turns what it throws into an error. It
// guards the places where code that we did not write runs, or where memory can run out.
template <typename Body>
auto CatchExceptions(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const StatusError& error) {
    return error.status();
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("out of memory");
  } catch (const std::exception& error) {
    return Internal("exception: ", error.what());
  }
}

}  // namespace runnel
