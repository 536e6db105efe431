poold_library(poold_connect SOURCES wire.cc USES poold_model)
