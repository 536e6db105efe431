poold_library(poold_metrics SOURCES exporter.cc USES poold_net poold_task PRIVATELY PkgConfig::prometheus)
