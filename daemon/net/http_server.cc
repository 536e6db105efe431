#include "net/http_server.h"

#include <microhttpd.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/epoll.h>

#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <future>
#include <thread>
#include <unordered_map>

#include "net/http_connection.h"

namespace poold::net {
namespace {

// For a client that takes nothing of its response.
constexpr unsigned kStalledSeconds = 60;
// Until then a silent connection may be one whose request is on its way.
constexpr auto kIdleBeforeEviction = std::chrono::seconds(1);
constexpr auto kPauseWithoutRoom = std::chrono::milliseconds(20);
constexpr const char* kTlsPriorities = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";

// A stream may be silent for hours, so the kernel looks for clients whose machine has gone.
void turn_on_keepalive(int socket) {
  const auto set = [socket](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
}

}  // namespace

// The library has no thread here. It is run whenever its epoll set is ready, so that all else can
// happen between its runs, without a lock.
class HttpServer::Loop {
 public:
  Loop(Fd listener, Options options)
      : options_(std::move(options)),
        listener_(io_, listener.release()),
        hang_ups_(io_, check(epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll set")),
        context_{io_, hang_ups_.native_handle(), [this] { wake_library(); }, options_.handler} {
    if (options_.certificate) tls_ = std::make_shared<TlsIdentity>(options_.certificate());
    start_library();
    library_events_.assign(MHD_get_daemon_info(library_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    whenever_ready(library_events_, &Loop::run_library);
    whenever_ready(hang_ups_, &Loop::cut_hung_up);
    await_client();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), options_.thread_name);
      io_.run();
    });
  }

  ~Loop() {
    io_.stop();
    thread_.join();
    for (auto& [handle, connection] : connections_) connection.cut();  // None may be suspended.
    library_events_.release();
    MHD_stop_daemon(library_);
  }

  std::future<void> drain() {
    std::future<void> drained = drained_.get_future();
    asio::post(io_, [this] {
      listener_.close();
      is_draining_ = true;
      run_library();
    });
    return drained;
  }

 private:
  static Loop& self(void* loop) { return *static_cast<Loop*>(loop); }

  static void on_connection(void* loop, MHD_Connection* handle, void** /*state*/,
                            MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) return void(self(loop).connections_.erase(handle));
    self(loop).connections_.try_emplace(handle, self(loop).context_, handle, self(loop).tls_);
  }

  static MHD_Result on_request(void* loop, MHD_Connection* handle, const char* path,
                               const char* method, const char* /*version*/, const char* data,
                               std::size_t* size, void** /*state*/) {
    std::string_view piece(data, *size);
    const bool goes_on = self(loop).connections_.at(handle).on_request(method, path, piece);
    *size = piece.size();
    return goes_on ? MHD_YES : MHD_NO;
  }

  static void on_request_end(void* loop, MHD_Connection* handle, void** /*state*/,
                             MHD_RequestTerminationCode /*why*/) {
    self(loop).connections_.at(handle).on_request_end();
  }

  void start_library() {
    std::vector<MHD_OptionItem> tls;
    if (tls_) {
      tls = {{MHD_OPTION_HTTPS_MEM_CERT, 0, const_cast<char*>(tls_->pair().chain.c_str())},
             {MHD_OPTION_HTTPS_MEM_KEY, 0, const_cast<char*>(tls_->pair().key.c_str())},
             {MHD_OPTION_HTTPS_PRIORITIES, 0, const_cast<char*>(kTlsPriorities)}};
    }
    tls.push_back({MHD_OPTION_END});
    library_ = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET |
                                    MHD_ALLOW_SUSPEND_RESUME | (tls_ ? MHD_USE_TLS : MHD_NO_FLAG),
                                0, nullptr, nullptr, &on_request, this, MHD_OPTION_ARRAY,
                                tls.data(), MHD_OPTION_NOTIFY_CONNECTION, &on_connection, this,
                                MHD_OPTION_NOTIFY_COMPLETED, &on_request_end, this,
                                MHD_OPTION_CONNECTION_LIMIT,
                                static_cast<unsigned>(options_.most_connections),
                                MHD_OPTION_CONNECTION_TIMEOUT, kStalledSeconds, MHD_OPTION_END);
    if (library_ == nullptr) throw std::runtime_error("cannot start the HTTP server");
  }

  void whenever_ready(asio::posix::stream_descriptor& events, void (Loop::*action)()) {
    events.async_wait(events.wait_read, [this, &events, action](asio::error_code closed) {
      if (closed) return;
      (this->*action)();
      whenever_ready(events, action);
    });
  }

  void wake_library() {
    if (!std::exchange(is_run_due_, true)) asio::post(io_, [this] { run_library(); });
  }

  void run_library() {
    is_run_due_ = false;
    MHD_run(library_);
    if (MHD_UNSIGNED_LONG_LONG wait = 0; MHD_get_timeout(library_, &wait) != MHD_YES) {
      library_timer_.cancel();
    } else if (wait == 0) {
      wake_library();
    } else {
      library_timer_.expires_after(std::chrono::milliseconds(wait));
      library_timer_.async_wait([this](asio::error_code cancelled) {
        if (!cancelled) run_library();
      });
    }
    const auto is_busy = [](const auto& entry) { return entry.second.has_request(); };
    if (is_draining_ && std::ranges::none_of(connections_, is_busy)) {
      is_draining_ = false;
      drained_.set_value();
    }
  }

  void cut_hung_up() {
    for (epoll_event event{}; epoll_wait(hang_ups_.native_handle(), &event, 1, 0) == 1;)
      static_cast<HttpConnection*>(event.data.ptr)->cut();
  }

  void await_client() {
    listener_.async_wait(listener_.wait_read, [this](asio::error_code closed) {
      if (closed || !listener_.is_open()) return;
      if (make_room() && accept_client()) return await_client();
      accept_pause_.expires_after(kPauseWithoutRoom);
      accept_pause_.async_wait([this](asio::error_code) { await_client(); });
    });
  }

  bool make_room() {
    if (connections_.size() < options_.most_connections) return true;
    HttpConnection* idlest = nullptr;
    auto since = std::chrono::steady_clock::now() - kIdleBeforeEviction;
    for (auto& [handle, connection] : connections_) {
      if (connection.waiting_since() > since) continue;
      idlest = &connection;
      since = connection.waiting_since();
    }
    if (idlest != nullptr) idlest->cut();
    run_library();
    return connections_.size() < options_.most_connections;
  }

  bool accept_client() {
    sockaddr_storage storage{};
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    const int socket =
        accept4(listener_.native_handle(), address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) return false;
    turn_on_keepalive(socket);
    if (tls_) renew_certificate();
    MHD_add_connection(library_, socket, address, size);  // It closes one that it cannot take.
    wake_library();
    return true;
  }

  void renew_certificate() {
    KeyPair pair = options_.certificate();
    if (pair == tls_->pair() || pair == refused_pair_) return;
    try {
      tls_ = std::make_shared<TlsIdentity>(pair);
    } catch (const std::runtime_error& error) {
      spdlog::warn("still serving the previous certificate over HTTP: {}", error.what());
      refused_pair_ = std::move(pair);
    }
  }

  const Options options_;
  asio::io_context io_{1};
  asio::posix::stream_descriptor listener_;
  asio::posix::stream_descriptor hang_ups_;
  asio::posix::stream_descriptor library_events_{io_};
  asio::steady_timer library_timer_{io_};
  asio::steady_timer accept_pause_{io_};
  const HttpConnection::Context context_;
  std::shared_ptr<const TlsIdentity> tls_;
  KeyPair refused_pair_;
  MHD_Daemon* library_ = nullptr;
  std::unordered_map<MHD_Connection*, HttpConnection> connections_;
  bool is_run_due_ = false;
  bool is_draining_ = false;
  std::promise<void> drained_;
  std::thread thread_;
};

HttpServer::HttpServer(Fd listener, Options options)
    : loop_(std::make_unique<Loop>(std::move(listener), std::move(options))) {}

HttpServer::~HttpServer() = default;

void HttpServer::drain(Duration patience) { loop_->drain().wait_for(patience); }

}  // namespace poold::net
