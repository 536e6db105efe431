#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/cleanup.h"
#include "common/units.h"
#include "net/tls_identity.h"

namespace poold::net {

class HttpConnection;

using HttpFields = std::map<std::string, std::string, std::less<>>;

// All but the body.
struct HttpRequest {
  std::string method;
  std::string path;
  HttpFields query;
  HttpFields headers;                      // By their names in lower case.
  std::optional<std::uint64_t> body_size;  // Absent if it comes in chunks.
  std::string peer;
  std::shared_ptr<const TlsIdentity> tls;  // What the client was shown, if this is TLS.

  std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  HttpFields headers;
};

// One request and its response. While it waits for its user, it holds no thread and reads nothing.
// For the server's thread, except for request() and post().
class HttpExchange : public std::enable_shared_from_this<HttpExchange> {
 public:
  using Executor = std::function<void(std::function<void()>)>;

  HttpExchange(HttpConnection& connection, HttpRequest request);

  const HttpRequest& request() const { return request_; }
  // Runs the action on the server's thread, unless the exchange has closed by then. If it throws,
  // the connection is cut.
  void post(std::function<void()> action);
  // Likewise, but later. It replaces any earlier one.
  void after(Duration delay, std::function<void()> action);
  // The last callback: the response has been sent, or never will be.
  void on_close(std::function<void()> closed) { closed_ = std::move(closed); }

  // Calls back once more than `bytes` of the body are here, or all of it. A client that takes too
  // long over that is cut off. Only then may the body be taken, or more be asked for.
  void read_body(std::size_t bytes, std::function<void(bool is_whole)> done);
  std::string& body() { return body_; }

  // Either of these two drops what is left of the request.
  void respond(HttpResponse response);
  // For a body that is written in parts, one at a time, and then ended or cut.
  void begin_response(HttpResponse head);
  bool has_responded() const { return response_.has_value(); }
  void write(std::string_view part, std::function<void()> taken);
  // It need not wait for an earlier part to be taken.
  void end(std::string_view last_part);
  void cut();

 private:
  friend class HttpConnection;
  enum class Phase { kHead, kBody, kWhole };

  // The library calls after the head, with each piece of the body, and at its end. After a
  // suspension it repeats the call. True if the piece was taken.
  bool advance(std::string_view piece);
  void close();

  void report_body();
  void send_response();
  ssize_t fill(char* buffer, std::size_t room);
  void run(const std::function<void()>& action);

  const HttpRequest request_;
  const Executor executor_;
  HttpConnection* connection_;  // Null once closed.
  std::function<void()> closed_;
  Cleanup timer_;

  Phase phase_ = Phase::kHead;
  std::string body_;
  std::size_t wanted_bytes_ = 0;
  std::function<void(bool)> on_body_;

  std::optional<HttpResponse> response_;
  bool is_in_parts_ = false;
  bool has_ended_ = false;
  std::size_t taken_bytes_ = 0;  // Of the response's body, which then holds the unsent parts.
  std::function<void()> on_taken_;
};

using HttpExchangePtr = std::shared_ptr<HttpExchange>;

}  // namespace poold::net
