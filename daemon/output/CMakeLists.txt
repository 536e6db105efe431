poold_library(poold_output SOURCES copy.cc reader.cc writer.cc USES poold_common)
