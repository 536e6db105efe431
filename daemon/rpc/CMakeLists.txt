poold_proto_library(poold_standard_messages ROOT "${CMAKE_CURRENT_SOURCE_DIR}/standard"
  PROTOS google/rpc/status.proto grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto
         grpc/reflection/v1alpha/reflection.proto
  USES static_protobuf)

poold_proto_library(poold_sign_in_records ROOT "${PROJECT_SOURCE_DIR}/daemon"
  PROTOS rpc/auth/sign_ins.proto USES static_protobuf)

poold_library(poold_rpc
  SOURCES call.cc dialer.cc helpers.cc listeners.cc loop.cc loop_executor.cc message_pieces.cc
          receive_budget.cc request_reader.cc request_size.cc server.cc serving.cc standby_server.cc
          timers.cc transport.cc
          auth/certificate.cc auth/certificate_watcher.cc auth/local_peers.cc auth/sign_ins.cc
          auth/tls_credentials.cc auth/tokens.cc
          http/connect_codecs.cc http/console_files.cc http/http_guards.cc http/http_stream.cc
          http/http_transport.cc http/output_download.cc
          routes/activity_rpcs.cc routes/console_rpcs.cc routes/daemon_rpcs.cc
          routes/history_rpcs.cc routes/join_rpc.cc routes/node_rpcs.cc routes/output_rpc.cc
          routes/pool_rpcs.cc routes/schedule_rpcs.cc routes/standard_rpcs.cc routes/submit_rpcs.cc
          routes/task_rpcs.cc
  USES poold_fleet poold_net poold_service poold_sign_in_records
  PRIVATELY poold_connect poold_console poold_standard_messages static_grpc PkgConfig::idn2)

# grpc_slice_buffer_copy_first_into_buffer(), which message_pieces.cc wraps.
set(peek_symbol _Z40grpc_slice_buffer_copy_first_into_bufferP17grpc_slice_buffermPv)
target_compile_definitions(poold_rpc PRIVATE POOLD_PEEK_SYMBOL="${peek_symbol}")
target_link_options(poold_rpc INTERFACE -Wl,--wrap=${peek_symbol})

# GCC takes the files of a unity group for headers, where types from anonymous namespaces are suspect.
target_compile_options(poold_rpc PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
