#include "net/http_server.h"

#include <microhttpd.h>

#include <utility>

#include "net/tcp_listener.h"

namespace poold::net {
namespace {

// Each takes a descriptor and up to 32 KiB. Further clients wait in the backlog.
constexpr unsigned kMostConnections = 512;
constexpr unsigned kIdleSeconds = 10;

HttpServer::Response response_to(const HttpServer::Handler& handler, std::string_view method,
                                 std::string_view path) {
  if (method != MHD_HTTP_METHOD_GET && method != MHD_HTTP_METHOD_HEAD)
    return {.status = MHD_HTTP_METHOD_NOT_ALLOWED, .body = "only GET and HEAD are served\n"};
  try {
    return handler(path);
  } catch (const std::exception& error) {
    return {.status = MHD_HTTP_INTERNAL_SERVER_ERROR, .body = error.what()};
  }
}

// Called once the headers are in, for each part of a body, and at the request's end. An answer
// before the end would close the connection.
MHD_Result answer(void* handler, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* /*body*/, std::size_t* body_size,
                  void** request_state) {
  if (std::exchange(*request_state, connection) == nullptr) return MHD_YES;
  if (std::exchange(*body_size, 0) > 0) return MHD_YES;
  HttpServer::Response response =
      response_to(*static_cast<HttpServer::Handler*>(handler), method, path);
  MHD_Response* reply = MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                                        MHD_RESPMEM_MUST_COPY);
  if (reply == nullptr) return MHD_NO;
  MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, response.content_type.c_str());
  MHD_add_response_header(reply, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
  const MHD_Result queued = MHD_queue_response(connection, response.status, reply);
  MHD_destroy_response(reply);
  return queued;
}

}  // namespace

HttpServer::HttpServer(const std::string& listen, Handler handler) : handler_(std::move(handler)) {
  TcpListener listener = listen_on_tcp(listen);
  address_ = listener.address;
  daemon_ = MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD, 0, nullptr, nullptr, &answer, &handler_,
                             MHD_OPTION_LISTEN_SOCKET, listener.socket.release(),
                             MHD_OPTION_CONNECTION_LIMIT, kMostConnections,
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (daemon_ == nullptr) throw std::runtime_error("cannot start the HTTP server's thread");
}

HttpServer::~HttpServer() { MHD_stop_daemon(daemon_); }

}  // namespace poold::net
