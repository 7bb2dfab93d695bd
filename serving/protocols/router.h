// Sends each HTTP request to its protocol, once it is let in.

#pragma once

#include "runnel/adapters/http/http.h"
#include "runnel/serving/protocols/call.h"

namespace runnel::serving::internal {

class Router final : public http_plugin::Handler {
 public:
  // `is_private` says that only this machine can connect.
  Router(Service& service, bool is_private) : service_(service), is_private_(is_private) {}

  std::optional<http_plugin::Response> Screen(const http_plugin::Request& head) override;
  http_plugin::Response Refusal(const http_plugin::Request& head, int status,
                                std::string_view reason) override;
  void Handle(std::shared_ptr<http_plugin::Exchange> exchange) override;

 private:
  http_plugin::Response Refuse(const http_plugin::Request& head, const Status& error, int status);

  Service& service_;
  const bool is_private_;
};

}  // namespace runnel::serving::internal
