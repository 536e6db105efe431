poold_library(poold_model
  SOURCES assignment.cc caller.cc files.cc filter.cc histogram.cc progress.cc remote.cc rights.cc
          spec.cc spec_check.cc spec_diff.cc spec_edit.cc
  USES poold_config poold_records)
