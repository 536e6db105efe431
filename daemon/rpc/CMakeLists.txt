poold_proto_library(poold_standard_messages ROOT "${GRPC_PROTO_ROOT}"
  PROTOS grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto
         grpc/reflection/v1alpha/reflection.proto
  USES static_protobuf)

poold_library(poold_rpc
  SOURCES call.cc certificate.cc daemon_rpcs.cc listeners.cc loop.cc output_rpc.cc pool_rpcs.cc
          request_size.cc server.cc standard_rpcs.cc submit_rpcs.cc task_rpcs.cc tokens.cc transport.cc watchlist.cc
  USES poold_task
  PRIVATELY poold_standard_messages static_grpc)
# GCC takes the files of a unity group for headers, where types from anonymous namespaces are suspect.
target_compile_options(poold_rpc PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
