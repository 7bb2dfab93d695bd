// Accepts connections, and deals them out to the threads in turn.

#include <boost/asio/executor_work_guard.hpp>
#include <deque>
#include <future>
#include <thread>

#include "adapters/http/connection.h"

namespace runnel::http_plugin {
namespace {

using asio::ip::tcp;

class AsioListener final : public Listener {
 public:
  AsioListener(const Settings& settings, Handler& handler)
      : loops_(settings.threads), commons_{settings, handler} {
    if (!settings.key.empty()) {
      asio::ssl::context& tls = commons_.tls.emplace(asio::ssl::context::tls_server);
      SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
      // OpenSSL would ask at the terminal.
      tls.set_password_callback([](size_t, auto) { return std::string(); });
      tls.use_certificate_chain(asio::buffer(settings.certificate));
      tls.use_private_key(asio::buffer(settings.key), asio::ssl::context::pem);
      if (SSL_CTX_check_private_key(tls.native_handle()) != 1)
        throw std::invalid_argument("the TLS key is not that of the certificate");
    }
    const tcp::endpoint where = *tcp::resolver(loops_[0].context)
                                     .resolve(settings.host, std::to_string(settings.port))
                                     .begin();
    acceptor_ = tcp::acceptor(loops_[0].context, where);
    acceptor_.non_blocking(true);
    port_ = acceptor_.local_endpoint().port();
    Accept();
    for (Loop& loop : loops_) threads_.emplace_back([&loop] { Run(loop); });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): only if a few bytes cannot be allocated.
  ~AsioListener() override { Stop(0); }

  int port() const override { return port_; }
  void Drain(double seconds) override { Stop(seconds); }

 private:
  static void Run(Loop& loop) {
    const auto guard = asio::make_work_guard(loop.context);
    while (!loop.context.stopped()) {
      try {
        loop.context.run();
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
        // One connection is left with no operation, and will time out.
      }
    }
  }

  // False if it must pause, as when the process has no descriptor left.
  bool AcceptWaiting() {
    for (boost::system::error_code error;;) {
      Loop& loop = loops_[turn_ % loops_.size()];
      tcp::socket socket(loop.context);
      if (acceptor_.accept(socket, error)) return error == asio::error::would_block;
      ++turn_;
      const std::lock_guard lock(commons_.mutex);
      const bool is_one_too_many = ++commons_.connections > commons_.settings.max_connections;
      asio::post(loop.context, [connection = std::make_shared<Connection>(
                                    commons_, loop, std::move(socket), is_one_too_many)] {
        connection->Start();
      });
    }
  }

  void Accept() {
    if (!acceptor_.is_open()) return;
    const auto again = [this](boost::system::error_code) { Accept(); };
    if (AcceptWaiting()) return acceptor_.async_wait(tcp::acceptor::wait_read, again);
    pause_.expires_after(std::chrono::milliseconds(20));
    pause_.async_wait(again);
  }

  static void RunOn(Loop& loop, const std::function<void()>& work) {
    std::packaged_task<void()> task(work);
    const std::future<void> done = task.get_future();
    asio::post(loop.context, [task = std::move(task)]() mutable { task(); });
    done.wait();
  }

  void ForEachConnection(void (Connection::*action)()) {
    for (Loop& loop : loops_) {
      RunOn(loop, [&] {
        for (Connection* connection : std::set(loop.connections)) (connection->*action)();
      });
    }
  }

  void Stop(double seconds) {
    if (commons_.is_draining.exchange(true)) return;
    RunOn(loops_[0], [this] {
      AcceptWaiting();
      acceptor_.close();
    });
    ForEachConnection(&Connection::BeginDraining);
    {
      std::unique_lock lock(commons_.mutex);
      commons_.has_closed.wait_for(lock, Seconds(seconds),
                                   [this] { return commons_.connections == 0; });
    }
    ForEachConnection(&Connection::Close);
    commons_.large_bodies.join();
    // After what was deferred.
    for (Loop& loop : loops_) asio::post(loop.context, [&loop] { loop.context.stop(); });
    threads_.clear();
  }

  std::deque<Loop> loops_;
  Commons commons_;
  tcp::acceptor acceptor_{loops_[0].context};
  asio::steady_timer pause_{loops_[0].context};
  int port_ = 0;
  size_t turn_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace
}  // namespace runnel::http_plugin

runnel::http_plugin::Listener* RunnelHttpListen(const runnel::http_plugin::Settings& settings,
                                                runnel::http_plugin::Handler& handler,
                                                std::string& error) {
  try {
    return new runnel::http_plugin::AsioListener(settings, handler);
  } catch (const boost::system::system_error& failure) {
    error = failure.code().message();
  } catch (const std::exception& failure) {
    error = failure.what();
  }
  return nullptr;
}
