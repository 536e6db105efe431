#pragma once

#include <functional>
#include <string>
#include <string_view>

struct MHD_Daemon;

namespace poold::net {

// Answers GET and HEAD in plain HTTP. One thread of its own holds every connection, so an idle or
// slow client delays no other.
class HttpServer {
 public:
  struct Response {
    unsigned status = 200;
    std::string content_type = "text/plain; charset=utf-8";
    std::string body;
  };
  // Runs on the server's thread.
  using Handler = std::function<Response(std::string_view path)>;

  // Throws std::runtime_error.
  HttpServer(const std::string& listen, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // With the real port where the given one is 0.
  const std::string& address() const { return address_; }

 private:
  Handler handler_;
  std::string address_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace poold::net
