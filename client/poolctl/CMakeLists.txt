add_library(poolctl_verbs STATIC
  arguments.cc columns.cc completion.cc contexts.cc csv.cc destination.cc edit_options.cc exit.cc
  failure.cc files.cc filter.cc format.cc listing.cc overview.cc print.cc progress_line.cc
  resource_options.cc session.cc streams.cc syntax.cc task_options.cc task_output.cc times.cc
  batch/items.cc batch/output.cc batch/placeholders.cc batch/renewals.cc batch/report.cc
  batch/results.cc batch/run.cc batch/sweep.cc batch/table.cc batch/template.cc batch/then.cc
  verbs/backup.cc verbs/batch.cc verbs/cancel.cc verbs/clean.cc verbs/console.cc verbs/context.cc
  verbs/edit.cc verbs/health.cc verbs/list.cc verbs/logs.cc verbs/node.cc verbs/pool.cc
  verbs/reload.cc verbs/restart.cc verbs/retry.cc verbs/roll.cc verbs/run.cc verbs/schedule.cc
  verbs/show.cc verbs/shutdown.cc verbs/stats.cc verbs/submit.cc verbs/token.cc verbs/top.cc
  verbs/wait.cc verbs/why.cc)
poold_expose_headers(poolctl_verbs)
target_compile_definitions(poolctl_verbs PUBLIC FMT_HEADER_ONLY)
target_link_libraries(poolctl_verbs PUBLIC poold_client poold_api poold_cron static_ncurses csv -l:libarchive.a)

add_executable(poolctl main.cc)
target_link_libraries(poolctl PRIVATE poolctl_verbs)
target_link_options(poolctl PRIVATE -static-libstdc++ -static-libgcc)
