#include "runnel/adapters/http/messages.h"

#include <algorithm>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/optional.hpp>
#include <cctype>

namespace runnel::http_plugin {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

constexpr unsigned kVersion = 11;

template <typename Buffers>
void Append(const Buffers& buffers, std::string& bytes) {
  for (const auto buffer : beast::buffers_range_ref(buffers))
    bytes.append(static_cast<const char*>(buffer.data()), buffer.size());
}

}  // namespace

struct RequestReader::Parser : boost::optional<http::request_parser<http::string_body>> {};

RequestReader::RequestReader(int64_t max_body_bytes)
    : max_body_bytes_(max_body_bytes), parser_(std::make_unique<Parser>()) {}

RequestReader::~RequestReader() = default;

bool RequestReader::is_between_requests() const {
  return !parser_->has_value() || !(*parser_)->got_some();
}

int64_t RequestReader::body_bytes() const {
  return parser_->has_value() ? std::ssize((*parser_)->get().body()) : std::ssize(request_.body);
}

RequestReader::Event RequestReader::Refuse(int status, std::string reason) {
  status_ = status;
  reason_ = std::move(reason);
  parser_->reset();
  return Event::kRefused;
}

RequestReader::Event RequestReader::TakeHead() {
  const auto& head = (*parser_)->get();
  const bool is_head = head.method() == http::verb::head;
  request_.method = is_head ? "GET" : head.method_string();
  request_.target = head.target();
  for (const auto& field : head) {
    std::string& name = request_.headers.emplace_back(field.name_string(), field.value()).first;
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  }
  manners_ = {.keeps_alive = head.keep_alive(),
              .knows_chunks = head.version() >= kVersion,
              .wants_body = !is_head,
              .awaits_continue = beast::iequals(request_.Header("expect"), "100-continue")};
  // Its body would be taken for the next request.
  if (head.count(http::field::transfer_encoding) > 0 && !(*parser_)->chunked())
    return Refuse(400, "the only Transfer-Encoding that is understood is chunked");
  return Event::kHead;
}

RequestReader::Event RequestReader::Read(std::string_view& input) {
  if (!parser_->has_value()) {
    request_ = {};
    manners_ = {};
    parser_->emplace();
    (*parser_)->header_limit(kMaxHeaderBytes);
    (*parser_)->body_limit(max_body_bytes_);
  }
  auto& parser = **parser_;
  while (!parser.is_done()) {
    if (input.empty()) return Event::kNeedsMore;
    const bool had_head = parser.is_header_done();
    beast::error_code error;
    input.remove_prefix(parser.put(boost::asio::buffer(input), error));
    // The parser sets no limit to the line that begins a chunk.
    if (error == http::error::need_more && std::ssize(input) <= kMaxHeaderBytes)
      return Event::kNeedsMore;
    if (error == http::error::need_more || error == http::error::header_limit)
      return Refuse(431, "the header has more than " + std::to_string(kMaxHeaderBytes) + " bytes");
    if (error == http::error::body_limit) {
      request_.target = parser.get().target();
      return Refuse(413, "the body has more than " + std::to_string(max_body_bytes_) + " bytes");
    }
    if (error) return Refuse(400, "the request is not HTTP/1.1: " + error.message());
    if (!had_head && parser.is_header_done()) return TakeHead();
  }
  request_.body = std::move(parser.get().body());
  parser_->reset();
  return Event::kWhole;
}

std::string Serialize(const Response& part, const Manners& manners, bool is_first, bool is_last) {
  const bool is_whole = is_first && is_last;
  std::string bytes;
  bytes.reserve(part.body.size() + 128);
  if (is_first) {
    http::fields fields;
    for (const auto& [name, value] : part.headers) fields.insert(name, value);
    if (is_whole) {
      fields.insert(http::field::content_length, std::to_string(part.body.size()));
    } else if (manners.knows_chunks) {
      fields.insert(http::field::transfer_encoding, "chunked");
    }
    if (!manners.keeps_alive || !manners.knows_chunks)
      fields.insert(http::field::connection, manners.keeps_alive ? "keep-alive" : "close");
    const http::fields::writer head(fields, kVersion, part.status);
    Append(head.get(), bytes);
  }
  if (!manners.wants_body) return bytes;
  if (is_whole || !manners.knows_chunks) return std::move(bytes) + part.body;
  if (!part.body.empty()) Append(http::make_chunk(boost::asio::buffer(part.body)), bytes);
  if (is_last) Append(http::make_chunk_last(), bytes);
  return bytes;
}

}  // namespace runnel::http_plugin
