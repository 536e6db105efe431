#include "net/tcp_listener.h"

#include <fcntl.h>

#include <asio/ip/tcp.hpp>

#include "config/address.h"

namespace poold::net {

TcpListener listen_on_tcp(const std::string& address) {
  using asio::ip::tcp;
  const auto [host, port] = config::parse_tcp_address(address);
  asio::io_context io;
  const auto endpoints = tcp::resolver(io).resolve(host, "0", tcp::resolver::passive);
  // A name with both kinds of address gets its IPv4 one, which every machine can bind.
  auto chosen = std::find_if(endpoints.begin(), endpoints.end(),
                             [](const auto& entry) { return entry.endpoint().address().is_v4(); });
  if (chosen == endpoints.end()) chosen = endpoints.begin();
  tcp::acceptor acceptor(io, {chosen->endpoint().address(), port});
  acceptor.native_non_blocking(true);
  fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
  std::string bound =
      address.substr(0, address.rfind(':') + 1) + std::to_string(acceptor.local_endpoint().port());
  return {Fd(acceptor.release()), std::move(bound), chosen->endpoint().address().is_loopback()};
}

}  // namespace poold::net
