// One run of a session, looked up once and then called many times, as a server does.
//
//   RUNNEL_ASSIGN_OR_RETURN(const Callable predict,
//                           Callable::Create(session, {.feeds = {x}, .fetches = {logits}}));
//   RUNNEL_RETURN_IF_ERROR(predict.WarmUp({{1, 784}}));
//   OutputBuffer result(std::span(my_floats));
//   RUNNEL_RETURN_IF_ERROR(predict.RunInto({&image, 1}, {&result, 1}));

#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "runnel/cc/session/session.h"

namespace runnel {

namespace internal {
struct CallableState;
}

struct CallableSpec {
  std::vector<ValueRef> feeds = {};
  std::vector<ValueRef> fetches = {};
  std::vector<NodeRef> targets = {};
};

// As in RunRequest.
struct CallControl {
  Duration timeout = kForever;
  std::stop_token cancellation = {};
  const Rendezvous* rendezvous = nullptr;
};

// The caller's memory for a result, which may be smaller than it.
class OutputBuffer {
 public:
  template <Element T, size_t Extent>
    requires std::is_arithmetic_v<T>
  explicit OutputBuffer(std::span<T, Extent> elements)
      : dtype_(kDTypeOf<T>), bytes_(std::as_writable_bytes(elements)) {}

  // Of what the last run wrote.
  const Shape& shape() const { return shape_; }

 private:
  friend struct internal::CallableState;

  DType dtype_;
  std::span<std::byte> bytes_;
  Shape shape_;
};

// It keeps its session alive. Copies refer to the same one. Thread-safe.
class Callable {
 public:
  static StatusOr<Callable> Create(const Session& session, const CallableSpec& spec);

  Callable(const Callable&) = default;
  Callable& operator=(const Callable&) = default;

  // One input for each feed, of its dtype. Returns the fetches.
  StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                    const CallControl& control = {}) const;
  // The same, with a buffer for each fetch, which overlaps no other and no input. After an error,
  // their contents are undefined.
  Status RunInto(std::span<const Tensor> inputs, std::span<OutputBuffer> outputs,
                 const CallControl& control = {}) const;
  // Plans for inputs of these shapes and packs the weights, so that their first run is as fast as
  // the later ones. It runs no step, but the variables must have their values.
  Status WarmUp(const std::vector<Shape>& shapes) const;

 private:
  explicit Callable(std::shared_ptr<const internal::CallableState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const internal::CallableState> state_;
};

}  // namespace runnel
