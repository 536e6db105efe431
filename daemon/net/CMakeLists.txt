poold_library(poold_net
  SOURCES authority.cc http_connection.cc http_exchange.cc http_server.cc tcp_listener.cc
          tls_identity.cc
  USES poold_config
  PRIVATELY PkgConfig::gnutls PkgConfig::microhttpd)
