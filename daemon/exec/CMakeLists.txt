poold_library(poold_exec
  SOURCES builtins.cc command.cc executor.cc handlers.cc keeper_link.cc native_handler.cc
          process_terms.cc warm_worker.cc worker_handler.cc worker_protocol.cc
  USES poold_keeper poold_config poold_output poold_records)
