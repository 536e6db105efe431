poold_library(poold_launcher
  SOURCES job_script.cc launcher.cc launchers.cc program.cc rule.cc slurm.cc
  USES poold_service)
set_target_properties(poold_launcher PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
