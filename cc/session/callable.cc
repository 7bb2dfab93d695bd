#include "runnel/cc/session/callable.h"

#include "absl/container/inlined_vector.h"
#include "runnel/cc/session/run_controls.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/fork.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

struct internal::CallableState {
  using Bytes = std::span<const std::byte>;

  Status CheckInput(size_t index, DType dtype, const Shape& shape) const {
    const ValueInfo& expected = feeds[index].info();
    if (dtype == expected.dtype && shape.is_fully_defined() &&
        shape.IsCompatibleWith(expected.shape))
      return OkStatus();
    return InvalidArgument("the feed for '", feeds[index].name(), "' must be ", expected.dtype,
                           expected.shape, ", but is ", dtype, shape);
  }

  Status CheckCount(size_t inputs) const {
    return inputs == feeds.size() ? OkStatus()
                                  : InvalidArgument("the callable has ", feeds.size(),
                                                    " feeds, but is given ", inputs);
  }

  Status Begin(std::span<const Tensor> inputs, const CallControl& given,
               RunControl& control) const {
    RUNNEL_RETURN_IF_ERROR(CheckCount(inputs.size()));
    for (size_t i = 0; i < inputs.size(); ++i)
      RUNNEL_RETURN_IF_ERROR(CheckInput(i, inputs[i].dtype(), inputs[i].shape()));
    RUNNEL_RETURN_IF_ERROR(
        SetControls(given.timeout, given.cancellation, given.rendezvous, control));
    return SessionAccess::AutoInitialize(session, feeds, inputs, control);
  }

  Status CheckBuffers(std::span<const Tensor> inputs, std::span<const OutputBuffer> outputs) const {
    if (outputs.size() != fetches.size())
      return InvalidArgument("the callable has ", fetches.size(), " fetches, but is given ",
                             outputs.size(), " buffers");
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto overlaps = [own = Bytes(outputs[i].bytes_)](Bytes other) {
        return std::max(own.data(), other.data()) <
               std::min(own.data() + own.size(), other.data() + other.size());
      };
      if (outputs[i].dtype_ != fetches[i].info().dtype)
        return InvalidArgument("'", fetches[i].name(), "' is ", fetches[i].info().dtype,
                               ", but its buffer is ", outputs[i].dtype_);
      const auto bytes_of = [](const Tensor& input) {
        return Bytes(static_cast<const std::byte*>(input.data()), ByteSize(input));
      };
      if (std::ranges::any_of(inputs, overlaps, bytes_of) ||
          std::ranges::any_of(outputs.first(i), overlaps, &OutputBuffer::bytes_)) {
        return InvalidArgument("the buffer for '", fetches[i].name(),
                               "' overlaps an input or another buffer");
      }
    }
    return OkStatus();
  }

  Status RunInto(std::span<const Tensor> inputs, std::span<OutputBuffer> outputs,
                 const CallControl& given) const {
    RunControl control;
    RUNNEL_RETURN_IF_ERROR(CheckBuffers(inputs, outputs));
    RUNNEL_RETURN_IF_ERROR(Begin(inputs, given, control));
    absl::InlinedVector<Tensor, 8> results(fetches.size());
    absl::InlinedVector<std::span<std::byte>, 8> destinations;
    for (const OutputBuffer& output : outputs) destinations.push_back(output.bytes_);
    RUNNEL_RETURN_IF_ERROR(compiled->RunInto(inputs, results, destinations, control));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& result = results[i];
      if (ByteSize(result) > std::ssize(destinations[i])) {
        return InvalidArgument("'", fetches[i].name(), "' has the shape ", result.shape(),
                               ", but its buffer holds ",
                               std::ssize(destinations[i]) / SizeOf(result.dtype()), " elements");
      }
      if (result.data() != destinations[i].data())
        CopyElements(result.dtype(), result.data(), destinations[i].data(), result.num_elements());
      outputs[i].shape_ = result.shape();
    }
    return OkStatus();
  }

  Session session;
  std::vector<Endpoint> feeds = {};
  std::vector<Endpoint> fetches = {};
  std::shared_ptr<const Runnable> compiled = nullptr;
};

StatusOr<Callable> Callable::Create(const Session& session, const CallableSpec& spec) {
  using internal::SessionAccess;
  const ForkGuard fork_guard;
  RUNNEL_RETURN_IF_ERROR(fork_guard.status());
  return CatchExceptions([&]() -> StatusOr<Callable> {
    const auto state = std::make_shared<internal::CallableState>(session);
    std::vector<const Node*> targets;
    for (const ValueRef& feed : spec.feeds) {
      RUNNEL_ASSIGN_OR_RETURN(state->feeds.emplace_back(),
                              SessionAccess::ResolveFeed(session, feed));
    }
    for (const ValueRef& fetch : spec.fetches) {
      RUNNEL_ASSIGN_OR_RETURN(state->fetches.emplace_back(),
                              SessionAccess::Resolve(session, fetch));
    }
    for (const NodeRef& target : spec.targets) {
      RUNNEL_ASSIGN_OR_RETURN(targets.emplace_back(), SessionAccess::Resolve(session, target));
    }
    RUNNEL_ASSIGN_OR_RETURN(state->compiled, SessionAccess::BackendOf(session).Compile(
                                                 {state->feeds, state->fetches, targets}));
    return Callable(state);
  });
}

StatusOr<std::vector<Tensor>> Callable::Run(std::span<const Tensor> inputs,
                                            const CallControl& control) const {
  return CatchExceptions([&]() -> StatusOr<std::vector<Tensor>> {
    RunControl own;
    RUNNEL_RETURN_IF_ERROR(state_->Begin(inputs, control, own));
    std::vector<Tensor> results(state_->fetches.size());
    RUNNEL_RETURN_IF_ERROR(state_->compiled->Run(inputs, results, own));
    return results;
  });
}

Status Callable::RunInto(std::span<const Tensor> inputs, std::span<OutputBuffer> outputs,
                         const CallControl& control) const {
  return CatchExceptions([&] { return state_->RunInto(inputs, outputs, control); });
}

Status Callable::WarmUp(const std::vector<Shape>& shapes) const {
  return CatchExceptions([&] {
    RUNNEL_RETURN_IF_ERROR(state_->CheckCount(shapes.size()));
    for (size_t i = 0; i < shapes.size(); ++i) {
      RUNNEL_RETURN_IF_ERROR(ValidateShape(shapes[i]));
      RUNNEL_RETURN_IF_ERROR(state_->CheckInput(i, state_->feeds[i].info().dtype, shapes[i]));
    }
    RUNNEL_RETURN_IF_ERROR(
        internal::SessionAccess::AutoInitialize(state_->session, {}, {}, RunControl()));
    return state_->compiled->WarmUp(shapes);
  });
}

}  // namespace runnel
