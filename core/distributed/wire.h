// The framing of what a session and a server say to each other; see core/proto/worker.proto.

#pragma once

#include <atomic>
#include <limits>
#include <mutex>
#include <string>
#include <string_view>

#include "runnel/adapters/grpc/transport.h"
#include "runnel/core/framework/tensor.h"
#include "runnel/core/proto/worker.pb.h"

namespace runnel::cluster {

using proto::Envelope;

// It changes whenever a session and a server of different versions could misunderstand each other.
inline constexpr uint32_t kProtocol = 2;

// The envelopes and tensors of one call. Any threads may send, and one may receive. Once the call
// has ended, each gives UNAVAILABLE. What comes may be anything.
class Wire {
 public:
  // It refuses to receive more than `max_bytes` in all.
  explicit Wire(grpc_plugin::Stream& stream,
                int64_t max_bytes = std::numeric_limits<int64_t>::max())
      : stream_(stream), max_bytes_(max_bytes) {}

  // Held back until Flush.
  Status Send(Envelope envelope, std::string_view payload = {});
  Status SendValue(const std::string& name, const Tensor& value);
  Status Flush();
  // Nothing is sent after this returns.
  void StopSending();

  // If it has a payload, one of the next two must follow.
  StatusOr<Envelope> Receive();
  StatusOr<std::string> ReceivePayload(const Envelope& envelope);
  StatusOr<Tensor> ReceiveValue(const Envelope& envelope);

  int64_t bytes_sent() const { return bytes_sent_; }
  int64_t bytes_received() const { return bytes_received_; }

 private:
  Status Admit(uint64_t bytes);
  Status Read(std::span<char> bytes);
  StatusOr<Tensor> ReceiveStrings(const Envelope& envelope, const Shape& shape);

  grpc_plugin::Stream& stream_;
  const int64_t max_bytes_;
  std::mutex sending_;
  bool may_send_ = true;
  std::atomic<int64_t> bytes_sent_ = 0;
  std::atomic<int64_t> bytes_received_ = 0;
};

}  // namespace runnel::cluster
