#include "runnel/serving/tests/client.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <csignal>

#include "runnel/serving/protocols/json.h"
#include "runnel/testing/files.h"

namespace runnel::test {

boost::json::value HttpAnswer::Json() const {
  const StatusOr<boost::json::value> parsed = serving::internal::ParseObject(body);
  if (!parsed.ok()) throw std::runtime_error("not JSON: " + body);
  return *parsed;
}

testing::AssertionResult HttpAnswer::Is(int expected, std::string_view text) const {
  return testing::AssertionResult(status == expected && body.find(text) != std::string::npos)
         << status << " " << body;
}

std::string HttpRequest(const std::string& path, const std::string& body,
                        const std::string& headers) {
  return (body.empty() ? "GET " : "POST ") + path + " HTTP/1.1\r\n" + headers +
         "Host: localhost\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

HttpClient::HttpClient(int port, bool uses_tls) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  std::signal(SIGPIPE, SIG_IGN);
  const sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    close(socket_);
    throw std::runtime_error("cannot connect");
  }
  if (!uses_tls) return;
  SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
  tls_ = SSL_new(context);
  SSL_CTX_free(context);
  SSL_set_fd(tls_, socket_);
  SSL_set_connect_state(tls_);
}

HttpClient::~HttpClient() {
  SSL_free(tls_);
  close(socket_);
}

void HttpClient::Send(std::string_view bytes) const {
  for (ssize_t count = 1; !bytes.empty() && count > 0;
       bytes.remove_prefix(std::max<ssize_t>(count, 0))) {
    count = tls_ != nullptr ? SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()))
                            : write(socket_, bytes.data(), bytes.size());
  }
}

bool HttpClient::ReadMore() {
  char bytes[4096];
  const ssize_t count =
      tls_ != nullptr ? SSL_read(tls_, bytes, sizeof(bytes)) : read(socket_, bytes, sizeof(bytes));
  if (count > 0) input_.append(bytes, count);
  return count > 0;
}

std::string HttpClient::Take(size_t count) {
  while (input_.size() < count) {
    if (!ReadMore()) throw std::runtime_error("the answer is cut short: " + input_);
  }
  return std::exchange(input_, input_.substr(count)).substr(0, count);
}

std::string HttpClient::TakeUntil(std::string_view end) {
  while (input_.find(end) == std::string::npos) {
    if (!ReadMore()) return "";
  }
  return Take(input_.find(end) + end.size());
}

HttpAnswer HttpClient::Receive() {
  constexpr std::string_view kLength = "\r\nContent-Length: ";
  HttpAnswer answer = {.head = TakeUntil("\r\n\r\n")};
  if (!answer.head.starts_with("HTTP/1.1 ")) return answer;
  answer.status = std::stoi(answer.head.substr(answer.head.find(' ')));
  if (const size_t at = answer.head.find(kLength); at != std::string::npos)
    answer.body = Take(std::stoul(answer.head.substr(at + kLength.size())));
  for (bool has_more = answer.head.find("chunked") != std::string::npos; has_more; Take(2)) {
    const size_t size = std::stoul(TakeUntil("\r\n"), nullptr, 16);
    answer.body += Take(size);
    has_more = size > 0;
  }
  return answer;
}

HttpAnswer HttpClient::Ask(const std::string& path, const std::string& body,
                           const std::string& headers) {
  Send(HttpRequest(path, body, headers));
  return Receive();
}

TlsFiles NewTlsFiles() {
  const std::string folder = NewFolder();
  TlsFiles files = {folder + "/certificate.pem", folder + "/key.pem"};
  EVP_PKEY* const key = EVP_EC_gen("P-256");
  X509* const certificate = X509_new();
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 86400);
  X509_set_pubkey(certificate, key);
  X509_NAME* const name = X509_NAME_new();
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("test"), -1, -1, 0);
  X509_set_subject_name(certificate, name);
  X509_set_issuer_name(certificate, name);
  X509_EXTENSION* const address =
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "IP:127.0.0.1");
  X509_add_ext(certificate, address, -1);
  X509_sign(certificate, key, EVP_sha256());
  BIO* file = BIO_new_file(files.certificate.c_str(), "w");
  PEM_write_bio_X509(file, certificate);
  BIO_free(std::exchange(file, BIO_new_file(files.key.c_str(), "w")));
  PEM_write_bio_PrivateKey(file, key, nullptr, nullptr, 0, nullptr, nullptr);
  BIO_free(file);
  X509_EXTENSION_free(address);
  X509_NAME_free(name);
  X509_free(certificate);
  EVP_PKEY_free(key);
  return files;
}

}  // namespace runnel::test
