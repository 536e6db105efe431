#include "rpc/http/http_transport.h"

#include <spdlog/spdlog.h>

#include <asio/ip/host_name.hpp>

#include "config/address.h"
#include "model/refusal.h"
#include "rpc/http/connect_codecs.h"
#include "rpc/http/console_files.h"
#include "rpc/http/http_guards.h"
#include "rpc/http/output_download.h"

namespace poold::rpc {

HttpTransport::HttpTransport(const config::Settings& settings, std::uint64_t keeper_id)
    : configured_(settings.http_listen),
      port_file_(settings.state_dir / "http-port"),
      port_file_key_(fmt::format("{} {} ", keeper_id, configured_)),
      makes_certificate_(settings.tls.cert.empty()),
      names_(settings.tls.names) {
  const MutexLock lock(mutex_);
  bind_earlier_port();
  if (configured_.empty()) return;
  try {
    if (!listener_.socket) listener_ = net::listen_on_tcp(configured_);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("http.listen: cannot listen on {}: {}", configured_, error.what()));
  }
  has_tls_ = !listener_.is_loopback;
  const std::string host = config::parse_tcp_address(configured_).host;
  if (!config::is_wildcard(host)) names_.push_back(host);
}

void HttpTransport::bind_earlier_port() {
  const std::optional<std::string> text = try_read_file(port_file_);
  if (!text) return;
  try {
    if (text->starts_with(port_file_key_))
      listener_ = net::listen_on_tcp(text->substr(port_file_key_.size()));
  } catch (const std::exception& error) {
    spdlog::warn("cannot have the earlier HTTP port again: {}", error.what());
  }
  if (!listener_.socket) unlink(port_file_.c_str());
}

std::string HttpTransport::address() const {
  const MutexLock lock(mutex_);
  return server_ || listener_.socket ? listener_.address : "";
}

void HttpTransport::start(Intake& intake) {
  intake_ = &intake;
  if (const MutexLock lock(mutex_); listener_.socket) serve();
  if (!address().empty()) save_port();
}

void HttpTransport::serve() {
  net::HttpServer::Options options{.thread_name = "http",
                                   .most_connections = kMostConnections,
                                   .handler = std::bind_front(&HttpTransport::route, this)};
  if (has_tls_) options.certificate = [this] { return intake_->certificates->latest_pair(); };
  server_ = std::make_unique<net::HttpServer>(std::move(listener_.socket), std::move(options));
  spdlog::info("serving {} on {}", has_tls_ ? "HTTPS" : "HTTP", listener_.address);
}

void HttpTransport::save_port() const try {
  const std::string text = port_file_key_ + address();
  if (try_read_file(port_file_) != text) write_file(port_file_, text);
} catch (const std::system_error& error) {
  spdlog::warn("cannot keep the HTTP port for the next server: {}", error.what());
}

std::string HttpTransport::open_for_console(bool is_local) {
  if (configured_.empty() && !is_local) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE,
                  "the daemon has no [http] listen, so its console can be opened only through its "
                  "Unix socket");
  }
  if (const MutexLock lock(mutex_); !server_) {
    listener_ = net::listen_on_tcp("127.0.0.1:0");
    serve();
  }
  save_port();
  auto [host, port] = config::parse_tcp_address(address());
  if (config::is_wildcard(host)) {
    host = names_.empty() ? asio::ip::host_name() : names_.front();
    if (is_local && makes_certificate_) host = "localhost";
  }
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  return fmt::format("{}://{}:{}/", has_tls_ ? "https" : "http", host, port);
}

void HttpTransport::shut_down(Duration patience) {
  net::HttpServer* server = nullptr;
  {
    const MutexLock lock(mutex_);
    server = server_.get();
  }
  if (server != nullptr) server->drain(patience);
}

void HttpTransport::route(const net::HttpExchangePtr& exchange) const {
  const net::HttpRequest& request = exchange->request();
  if (auto refusal = refusal_of_foreign(request, names_))
    return exchange->respond(std::move(*refusal));
  if (request.method == "POST") return serve_connect(*intake_, exchange);
  if (request.method == "GET" && serve_output_download(*intake_, exchange)) return;
  if (request.method == "GET" || request.method == "HEAD") {
    if (auto file = console_file_for(request)) return exchange->respond(std::move(*file));
  }
  if (request.method == "GET" && !request.path.starts_with("/poold.")) {
    return exchange->respond(invalid_request(404, "there is no such page; the console is at /"));
  }
  net::HttpResponse refusal = invalid_request(405, "a call is a POST, and a page is a GET");
  refusal.headers["Allow"] = "GET, HEAD, POST";
  exchange->respond(std::move(refusal));
}

}  // namespace poold::rpc
