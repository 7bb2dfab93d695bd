#include "runnel/core/distributed/wire.h"

#include <algorithm>
#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/coding.h"
#include "runnel/core/io/tensor_proto.h"

namespace runnel::cluster {
namespace {

constexpr uint32_t kMaxEnvelopeBytes = 1 << 22;

Status OpenIf(bool is_open) { return is_open ? OkStatus() : Unavailable("the call has ended"); }

Status Malformed(std::string_view what) { return InvalidArgument("a malformed message: ", what); }

}  // namespace

Status Wire::Send(Envelope envelope, std::string_view payload) {
  envelope.set_payload_bytes(payload.size());
  std::string header;
  AppendFixed32(header, envelope.ByteSizeLong());
  header += envelope.SerializeAsString();
  bytes_sent_ += std::ssize(header) + std::ssize(payload);
  const std::lock_guard lock(sending_);
  return OpenIf(may_send_ && stream_.Write(header) && stream_.Write(payload));
}

Status Wire::SendValue(const std::string& name, const Tensor& value) {
  Envelope envelope;
  Envelope::Value& header = *envelope.mutable_value();
  header.set_name(name);
  header.set_dtype(static_cast<proto::DataType>(value.dtype()));
  ShapeToProto(value.shape(), *header.mutable_shape());
  if (IsTriviallyCopyable(value.dtype())) {
    return Send(std::move(envelope),
                std::string_view(static_cast<const char*>(value.data()), ByteSize(value)));
  }
  if (value.dtype() != DType::kString)
    return InvalidArgument("a ", value.dtype(), " cannot be sent to another task");
  std::string payload;
  for (const std::string& text : *value.values<std::string>()) {
    AppendVarint(payload, text.size());
    payload += text;
  }
  return Send(std::move(envelope), payload);
}

Status Wire::Flush() {
  const std::lock_guard lock(sending_);
  return OpenIf(may_send_ && stream_.Flush());
}

void Wire::StopSending() {
  const std::lock_guard lock(sending_);
  may_send_ = false;
}

Status Wire::Admit(uint64_t bytes) {
  if (bytes > static_cast<uint64_t>(max_bytes_ - bytes_received_))
    return ResourceExhausted("the request is past the server's limit of ", max_bytes_, " bytes");
  bytes_received_ += static_cast<int64_t>(bytes);
  return OkStatus();
}

Status Wire::Read(std::span<char> bytes) { return OpenIf(stream_.Read(bytes)); }

StatusOr<Envelope> Wire::Receive() {
  std::array<char, 4> prefix = {};
  RUNNEL_RETURN_IF_ERROR(Read(prefix));
  std::string_view unread(prefix.data(), prefix.size());
  const uint32_t size = TakeFixed32(unread).value_or(0);
  if (size > kMaxEnvelopeBytes) return Malformed("its envelope is too long");
  RUNNEL_RETURN_IF_ERROR(Admit(prefix.size() + size));
  std::string bytes(size, '\0');
  RUNNEL_RETURN_IF_ERROR(Read(bytes));
  Envelope envelope;
  if (!envelope.ParseFromString(bytes)) return Malformed("its envelope does not parse");
  RUNNEL_RETURN_IF_ERROR(Admit(envelope.payload_bytes()));
  return envelope;
}

// The memory grows with what has come, and not with what was announced.
StatusOr<std::string> Wire::ReceivePayload(const Envelope& envelope) {
  constexpr uint64_t kStep = 1 << 22;
  std::string payload;
  while (payload.size() < envelope.payload_bytes()) {
    const size_t have = payload.size();
    payload.resize(std::min(envelope.payload_bytes(), have + kStep));
    RUNNEL_RETURN_IF_ERROR(Read(std::span(payload).subspan(have)));
  }
  return payload;
}

StatusOr<Tensor> Wire::ReceiveStrings(const Envelope& envelope, const Shape& shape) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string payload, ReceivePayload(envelope));
  if (shape.num_elements() > std::ssize(payload)) return Malformed("it has too few strings");
  RUNNEL_ASSIGN_OR_RETURN(Tensor value, AllocateTensor(DType::kString, shape));
  std::string_view unread = payload;
  for (std::string& text : *value.mutable_values<std::string>()) {
    const std::optional<uint64_t> size = TakeVarint(unread);
    if (!size || *size > unread.size()) return Malformed("a string is cut short");
    text = unread.substr(0, *size);
    unread.remove_prefix(*size);
  }
  return value;
}

StatusOr<Tensor> Wire::ReceiveValue(const Envelope& envelope) {
  if (!envelope.has_value()) return Malformed("it is not a tensor");
  const DType dtype = DTypeFromProto(envelope.value().dtype());
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeFromProto(envelope.value().shape()));
  if (!shape.is_fully_defined()) return Malformed("its shape is not known");
  if (dtype == DType::kString) return ReceiveStrings(envelope, shape);
  if (!IsTriviallyCopyable(dtype) ||
      envelope.payload_bytes() != static_cast<uint64_t>(shape.num_elements() * SizeOf(dtype)))
    return Malformed("its bytes do not fit its type and shape");
  RUNNEL_ASSIGN_OR_RETURN(Tensor value, AllocateTensor(dtype, shape));
  const std::span bytes(static_cast<char*>(MutableData(value)), envelope.payload_bytes());
  RUNNEL_RETURN_IF_ERROR(Read(bytes));
  if (dtype == DType::kBool) std::ranges::replace_if(bytes, std::identity(), 1);
  return value;
}

}  // namespace runnel::cluster
