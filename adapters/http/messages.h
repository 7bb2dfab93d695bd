// Between bytes and HTTP's messages, with Beast. It knows nothing of sockets.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runnel/adapters/http/http.h"

namespace runnel::http_plugin {

// What a request decides about the form of its answer.
struct Manners {
  bool keeps_alive = false;
  bool knows_chunks = true;
  bool wants_body = true;
  bool awaits_continue = false;
};

// Reads the requests of one connection.
class RequestReader {
 public:
  enum class Event { kNeedsMore, kHead, kWhole, kRefused };

  explicit RequestReader(int64_t max_body_bytes);
  ~RequestReader();

  // Takes bytes off the front of `input`. What it leaves must be given again, before any more.
  // After kWhole it starts on the next request, and after kRefused it is of no further use.
  Event Read(std::string_view& input);

  // These two are valid from kHead, and the body from kWhole.
  Request& request() { return request_; }
  const Manners& manners() const { return manners_; }
  bool is_between_requests() const;
  int64_t body_bytes() const;

  // For kRefused.
  int status() const { return status_; }
  const std::string& reason() const { return reason_; }

 private:
  struct Parser;

  Event TakeHead();
  Event Refuse(int status, std::string reason);

  const int64_t max_body_bytes_;
  const std::unique_ptr<Parser> parser_;
  Request request_;
  Manners manners_;
  int status_ = 0;
  std::string reason_;
};

// The bytes of a part of an answer. Unless the first part is the last too, they are chunks.
std::string Serialize(const Response& part, const Manners& manners, bool is_first, bool is_last);

}  // namespace runnel::http_plugin
