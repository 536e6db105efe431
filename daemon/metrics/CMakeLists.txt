poold_library(poold_metrics SOURCES exporter.cc USES poold_net poold_service PRIVATELY PkgConfig::prometheus)
