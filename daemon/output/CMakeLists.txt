poold_library(poold_output SOURCES copy.cc reader.cc segments.cc writer.cc USES poold_common)
