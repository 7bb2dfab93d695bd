// An HTTP client that sends whatever bytes a test wants. Failures throw, which fails the test.

#pragma once

#include <boost/json/value.hpp>
#include <string>

#include <gtest/gtest.h>

struct ssl_st;

namespace runnel::test {

struct HttpAnswer {
  boost::json::value Json() const;
  // Whether it has that status, and the text in its body.
  testing::AssertionResult Is(int expected, std::string_view text = "") const;

  // 0 if the connection ended first.
  int status = 0;
  std::string head = {};
  std::string body = {};
};

// The bytes of a GET, or with a body, of a POST. Each header ends in CRLF.
std::string HttpRequest(const std::string& path, const std::string& body = "",
                        const std::string& headers = "");

// One connection to this machine.
class HttpClient {
 public:
  explicit HttpClient(int port, bool uses_tls = false);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  void Send(std::string_view bytes) const;
  HttpAnswer Receive();
  HttpAnswer Ask(const std::string& path, const std::string& body = "",
                 const std::string& headers = "");

 private:
  bool ReadMore();
  std::string TakeUntil(std::string_view end);
  std::string Take(size_t count);

  const int socket_;
  ssl_st* tls_ = nullptr;
  std::string input_;
};

struct TlsFiles {
  std::string certificate;
  std::string key;
};

// The paths of a new self-signed certificate for 127.0.0.1, and of its key.
TlsFiles NewTlsFiles();

}  // namespace runnel::test
