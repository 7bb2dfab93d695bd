// One client's connection. It reads even while a request is served, to notice the client leaving.

#pragma once

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>

#include "runnel/adapters/http/messages.h"

namespace runnel::http_plugin {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

inline Clock::duration Seconds(double seconds) {
  constexpr double kForever = 1e9;
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(std::min(seconds, kForever)));
}

// What all connections of a listener share.
struct Commons {
  const Settings settings;
  Handler& handler;
  std::optional<asio::ssl::context> tls = {};
  asio::thread_pool large_bodies{2};
  std::atomic<int64_t> held_bytes = 0;
  std::atomic<bool> is_draining = false;

  std::mutex mutex = {};
  std::condition_variable has_closed = {};
  int connections = 0;
};

class Connection;

// One thread's connections.
struct Loop {
  asio::io_context context{1};
  std::set<Connection*> connections;
};

// Only its loop's thread uses it, except where a comment says otherwise.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // It has been counted in `commons`.
  Connection(Commons& commons, Loop& loop, asio::ip::tcp::socket socket, bool is_one_too_many)
      : commons_(commons),
        loop_(loop),
        socket_(std::move(socket)),
        is_one_too_many_(is_one_too_many) {}

  void Start() {
    loop_.connections.insert(this);
    Error ignored;
    std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
    AwaitRequest();
    Watch();
    if (!commons_.tls) return Read();
    tls_.emplace(socket_, *commons_.tls)
        .async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](Error error) {
          error ? self->Close() : self->Read();
        });
  }

  void BeginDraining() {
    if (IsIdle() || state_ == State::kLingering) AwaitRequest();
  }

  void Close() {
    if (std::exchange(state_, State::kClosed) == State::kClosed) return;
    cancellation_.request_stop();
    Hold(0);
    Error ignored;
    std::ignore = socket_.close(ignored);
    timer_.cancel();
    loop_.connections.erase(this);
    const std::lock_guard lock(commons_.mutex);
    --commons_.connections;
    commons_.has_closed.notify_all();
  }

 private:
  using Error = boost::system::error_code;
  // Closing with unread input would reset the connection, and the client might lose the answer. So
  // it lingers after the last one, and throws the input away.
  enum class State { kReading, kServing, kLingering, kClosed };

  static constexpr int64_t kLargeBytes = 64 << 10;
  // For a request that is on its way when the server begins to stop, or has no room for the client.
  static constexpr std::chrono::milliseconds kGrace{250};
  static constexpr std::chrono::seconds kLinger{5};

  // Any thread may use it.
  class OwnExchange final : public Exchange {
   public:
    OwnExchange(std::shared_ptr<Connection> connection, Request request, const Manners& manners)
        : connection_(std::move(connection)),
          request_(std::move(request)),
          manners_(manners),
          cancellation_(connection_->cancellation_.get_token()) {}

    // NOLINTNEXTLINE(bugprone-exception-escape): only if a few bytes cannot be allocated.
    ~OwnExchange() override {
      if (!has_ended_)
        asio::post(connection_->loop_.context, [self = connection_] { self->Close(); });
    }

    Request& request() override { return request_; }
    std::stop_token cancellation() const override { return cancellation_; }

    void Send(const Response& part, bool is_last) override {
      if (std::exchange(has_ended_, has_ended_ || is_last)) return;
      const bool is_first = !std::exchange(has_begun_, true);
      if (is_first && (connection_->commons_.is_draining || (!is_last && !manners_.knows_chunks)))
        manners_.keeps_alive = false;
      asio::post(connection_->loop_.context,
                 [self = connection_, bytes = Serialize(part, manners_, is_first, is_last), is_last,
                  stays = manners_.keeps_alive]() mutable {
                   self->Write(std::move(bytes), is_last, stays);
                 });
    }

    void Defer(std::function<void()> work) override {
      const auto loop = connection_->loop_.context.get_executor();
      loop.running_in_this_thread() ? asio::post(loop, std::move(work)) : work();
    }

   private:
    const std::shared_ptr<Connection> connection_;
    Request request_;
    Manners manners_;
    const std::stop_token cancellation_;
    bool has_begun_ = false;
    bool has_ended_ = false;
  };

  bool IsIdle() const {
    return state_ == State::kReading && reader_.is_between_requests() && input_.empty();
  }

  void Expire(Clock::duration after) {
    deadline_ = Clock::now() + after;
    if (deadline_ < timer_.expiry()) timer_.cancel();
  }
  void AwaitProgress() { Expire(Seconds(commons_.settings.idle_seconds)); }
  void AwaitRequest() {
    commons_.is_draining || is_one_too_many_ ? Expire(kGrace) : AwaitProgress();
  }

  // Moving a deadline costs no system call: the timer finds out when it fires.
  void Watch() {
    timer_.expires_at(std::min(deadline_, Clock::now() + Seconds(commons_.settings.idle_seconds)));
    timer_.async_wait([self = shared_from_this()](Error) {
      if (self->state_ != State::kClosed && Clock::now() >= self->deadline_) self->TimeOut();
      if (self->state_ != State::kClosed) self->Watch();
    });
  }

  void TimeOut() {
    if (state_ != State::kReading || IsIdle()) return Close();
    Refuse(408, "the request came too slowly");
  }

  // Whether there was room. Small bodies are bounded by the number of connections.
  bool Hold(int64_t bytes) {
    if (bytes <= kLargeBytes) bytes = 0;
    const int64_t more = bytes - std::exchange(held_bytes_, bytes);
    return more == 0 || (commons_.held_bytes += more) <= commons_.settings.max_held_bytes;
  }

  void Read() {
    if (is_reading_ || state_ == State::kClosed || std::cmp_greater(input_.size(), kLargeBytes))
      return;
    is_reading_ = true;
    const auto room = asio::buffer(received_);
    auto then = [self = shared_from_this()](Error error, size_t count) {
      self->is_reading_ = false;
      if (error) return self->Close();
      self->input_.append(self->received_.data(), count);
      self->Parse();
    };
    tls_ ? tls_->async_read_some(room, std::move(then))
         : socket_.async_read_some(room, std::move(then));
  }

  void Parse() {
    for (bool has_more = true; has_more && state_ == State::kReading;) {
      std::string_view rest = input_;
      const RequestReader::Event event = reader_.Read(rest);
      input_.erase(0, input_.size() - rest.size());
      has_more = event != RequestReader::Event::kNeedsMore;
      if (event == RequestReader::Event::kRefused) {
        Refuse(reader_.status(), reader_.reason());
      } else if (is_one_too_many_ && has_more) {
        Refuse(503, "the server has too many connections");
      } else if (!Hold(reader_.body_bytes())) {
        Refuse(503, "the server holds too many large requests");
      } else if (event == RequestReader::Event::kHead) {
        Screen();
      } else if (event == RequestReader::Event::kWhole) {
        Serve();
      } else if (reader_.body_bytes() >= timed_bytes_ + kLargeBytes) {
        timed_bytes_ = reader_.body_bytes();
        AwaitProgress();
      }
    }
    if (state_ == State::kLingering) input_.clear();
    Read();
  }

  void Screen() {
    if (const std::optional<Response> refusal = commons_.handler.Screen(reader_.request()))
      return Refuse(*refusal);
    timed_bytes_ = 0;
    AwaitProgress();
    if (reader_.manners().awaits_continue && reader_.manners().knows_chunks)
      Write("HTTP/1.1 100 Continue\r\n\r\n", /*is_last=*/false, /*stays=*/true);
  }

  void Serve() {
    state_ = State::kServing;
    deadline_ = Clock::time_point::max();
    const bool is_slow = held_bytes_ > 0 || !reader_.request().Header("content-encoding").empty();
    auto handle = [&handler = commons_.handler,
                   exchange = std::make_shared<OwnExchange>(
                       shared_from_this(), std::move(reader_.request()), reader_.manners())] {
      if (!exchange->cancellation().stop_requested()) handler.Handle(exchange);
    };
    is_slow ? asio::post(commons_.large_bodies, std::move(handle)) : handle();
  }

  void Refuse(int status, std::string_view reason) {
    Refuse(commons_.handler.Refusal(reader_.request(), status, reason));
  }

  void Refuse(const Response& response) {
    state_ = State::kServing;
    const Manners manners = {.wants_body = reader_.manners().wants_body};
    Write(Serialize(response, manners, true, true), /*is_last=*/true, /*stays=*/false);
  }

  void Write(std::string bytes, bool is_last, bool stays) {
    if (state_ == State::kClosed) return;
    unsent_ = unsent_.empty() ? std::move(bytes) : std::move(unsent_) + bytes;
    has_whole_answer_ = is_last;
    stays_ = stays;
    if (sending_.empty()) Flush();
  }

  void Flush() {
    if (sent_ == sending_.size()) {
      sending_ = std::exchange(unsent_, {});
      sent_ = 0;
    }
    if (sending_.empty()) return AfterSending();
    AwaitProgress();
    const auto rest = asio::buffer(sending_) + sent_;
    auto then = [self = shared_from_this()](Error error, size_t count) {
      self->sent_ += count;
      error || self->state_ == State::kClosed ? self->Close() : self->Flush();
    };
    tls_ ? tls_->async_write_some(rest, std::move(then))
         : socket_.async_write_some(rest, std::move(then));
  }

  void AfterSending() {
    if (!std::exchange(has_whole_answer_, false)) {
      if (state_ == State::kServing) deadline_ = Clock::time_point::max();
      return;
    }
    Hold(0);
    state_ = stays_ ? State::kReading : State::kLingering;
    AwaitRequest();
    if (!stays_) {
      if (!commons_.is_draining && !is_one_too_many_) Expire(kLinger);
      Error ignored;
      std::ignore = socket_.shutdown(asio::socket_base::shutdown_send, ignored);
    }
    Parse();
  }

  Commons& commons_;
  Loop& loop_;
  asio::ip::tcp::socket socket_;
  const bool is_one_too_many_;
  std::optional<asio::ssl::stream<asio::ip::tcp::socket&>> tls_;
  asio::steady_timer timer_{loop_.context};
  Clock::time_point deadline_;
  State state_ = State::kReading;
  std::stop_source cancellation_;

  std::array<char, kMaxHeaderBytes> received_;
  // What has come and is not parsed yet.
  std::string input_;
  RequestReader reader_{commons_.settings.max_body_bytes};
  bool is_reading_ = false;
  int64_t held_bytes_ = 0;
  // The size of the body when its deadline was last moved.
  int64_t timed_bytes_ = 0;

  std::string sending_;
  size_t sent_ = 0;
  std::string unsent_;
  bool has_whole_answer_ = false;
  bool stays_ = true;
};

}  // namespace runnel::http_plugin
