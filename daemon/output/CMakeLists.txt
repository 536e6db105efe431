poold_library(poold_output SOURCES reader.cc writer.cc USES poold_common)
