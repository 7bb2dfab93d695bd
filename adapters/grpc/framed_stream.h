// A stream of bytes on top of gRPC's messages, so that a tensor can exceed their limit.

#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "runnel/adapters/grpc/transport.h"

namespace runnel::grpc_plugin {

// The size of a gRPC message, whatever the size of a tensor.
inline constexpr size_t kFrameBytes = size_t{1} << 20;

// Cuts the bytes of a Stream or a Call into messages, and joins those that come.
template <typename Interface>
class Framed : public Interface {
 public:
  bool Write(std::string_view bytes) final {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, kFrameBytes - unsent_bytes_);
      unsent_.emplace_back(static_cast<const void*>(piece.begin()), piece.size());
      unsent_bytes_ += piece.size();
      bytes.remove_prefix(piece.size());
      if (unsent_bytes_ == kFrameBytes && !Flush()) return false;
    }
    return true;
  }

  bool Flush() final {
    if (unsent_.empty()) return true;
    const grpc::ByteBuffer frame(unsent_.data(), unsent_.size());
    unsent_.clear();
    unsent_bytes_ = 0;
    return WriteFrame(frame);
  }

  bool Read(std::span<char> bytes) final {
    while (!bytes.empty()) {
      if (next_ == received_.size()) {
        grpc::ByteBuffer frame;
        if (!ReadFrame(frame) || !frame.Dump(&received_).ok()) return false;
        next_ = 0;
        continue;
      }
      const grpc::Slice& slice = received_[next_];
      const size_t count = std::min(bytes.size(), slice.size() - offset_);
      std::copy_n(slice.begin() + offset_, count, reinterpret_cast<uint8_t*>(bytes.data()));
      bytes = bytes.subspan(count);
      offset_ += count;
      if (offset_ < slice.size()) continue;
      offset_ = 0;
      ++next_;
    }
    return true;
  }

 private:
  virtual bool WriteFrame(const grpc::ByteBuffer& frame) = 0;
  virtual bool ReadFrame(grpc::ByteBuffer& frame) = 0;

  std::vector<grpc::Slice> unsent_;
  size_t unsent_bytes_ = 0;
  std::vector<grpc::Slice> received_;
  // Where reading goes on: which slice, and how far into it.
  size_t next_ = 0;
  size_t offset_ = 0;
};

}  // namespace runnel::grpc_plugin
