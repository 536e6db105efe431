poold_library(poold_net SOURCES http_server.cc tcp_listener.cc
  USES poold_config
  PRIVATELY PkgConfig::microhttpd)
