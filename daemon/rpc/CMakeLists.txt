poold_proto_library(poold_standard_messages ROOT "${CMAKE_CURRENT_SOURCE_DIR}/standard"
  PROTOS google/rpc/status.proto grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto
         grpc/reflection/v1alpha/reflection.proto
  USES static_protobuf)

poold_proto_library(poold_sign_in_records ROOT "${PROJECT_SOURCE_DIR}/daemon"
  PROTOS rpc/sign_ins.proto USES static_protobuf)

poold_library(poold_rpc
  SOURCES call.cc daemon_rpcs.cc output_rpc.cc pool_rpcs.cc server.cc standard_rpcs.cc submit_rpcs.cc
          local_peers.cc history_rpcs.cc node_rpcs.cc task_rpcs.cc timers.cc tokens.cc
          certificate.cc certificate_watcher.cc listeners.cc loop.cc message_pieces.cc receive_budget.cc
          request_reader.cc request_size.cc tls_credentials.cc transport.cc
          dialer.cc join_rpc.cc loop_executor.cc standby_server.cc serving.cc
          activity_rpcs.cc schedule_rpcs.cc
          connect_codecs.cc console_files.cc console_rpcs.cc http_guards.cc http_stream.cc
          http_transport.cc output_download.cc sign_ins.cc
  USES poold_fleet poold_net poold_service poold_sign_in_records
  PRIVATELY poold_connect poold_console poold_standard_messages static_grpc PkgConfig::idn2)

# grpc_slice_buffer_copy_first_into_buffer(), which message_pieces.cc wraps.
set(peek_symbol _Z40grpc_slice_buffer_copy_first_into_bufferP17grpc_slice_buffermPv)
target_compile_definitions(poold_rpc PRIVATE POOLD_PEEK_SYMBOL="${peek_symbol}")
target_link_options(poold_rpc INTERFACE -Wl,--wrap=${peek_symbol})

# GCC takes the files of a unity group for headers, where types from anonymous namespaces are suspect.
target_compile_options(poold_rpc PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
