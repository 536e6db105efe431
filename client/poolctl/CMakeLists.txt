add_library(poolctl_verbs STATIC
  batch_items.cc batch_report.cc contexts.cc csv.cc destination.cc failure.cc files.cc filter.cc format.cc overview.cc
  renewals.cc resource_options.cc session.cc streams.cc syntax.cc task_options.cc task_output.cc
  batch_output.cc batch_results.cc batch_run.cc batch_sweep.cc batch_table.cc batch_template.cc batch_then.cc
  edit_options.cc placeholders.cc start_time.cc verbs/edit.cc
  columns.cc completion.cc listing.cc progress_line.cc verbs/backup.cc verbs/clean.cc
  verbs/batch.cc verbs/cancel.cc verbs/context.cc verbs/health.cc verbs/list.cc verbs/logs.cc verbs/node.cc
  verbs/pool.cc verbs/reload.cc verbs/restart.cc verbs/retry.cc verbs/run.cc verbs/show.cc verbs/shutdown.cc
  verbs/stats.cc verbs/submit.cc verbs/token.cc verbs/top.cc verbs/wait.cc verbs/why.cc
  verbs/roll.cc verbs/schedule.cc verbs/console.cc)
poold_expose_headers(poolctl_verbs)
target_compile_definitions(poolctl_verbs PUBLIC FMT_HEADER_ONLY)
target_link_libraries(poolctl_verbs PUBLIC poold_client poold_api poold_cron static_ncurses csv -l:libarchive.a)

add_executable(poolctl main.cc)
target_link_libraries(poolctl PRIVATE poolctl_verbs)
target_link_options(poolctl PRIVATE -static-libstdc++ -static-libgcc)
