#pragma once

#include <grpcpp/support/status_code_enum.h>

#include "poold/v1/error.pb.h"

namespace poold {

// As error.proto promises.
inline grpc::StatusCode status_code_for(v1::ErrorReason reason) {
  switch (reason) {
    case v1::ERROR_REASON_INVALID_REQUEST:
    case v1::ERROR_REASON_TOO_LARGE:
    case v1::ERROR_REASON_REQUEST_ID_CONFLICT: return grpc::INVALID_ARGUMENT;
    case v1::ERROR_REASON_NOT_FOUND: return grpc::NOT_FOUND;
    case v1::ERROR_REASON_ALREADY_EXISTS: return grpc::ALREADY_EXISTS;
    case v1::ERROR_REASON_SATURATED:
    case v1::ERROR_REASON_AT_LIMIT:
    case v1::ERROR_REASON_STORAGE: return grpc::RESOURCE_EXHAUSTED;
    case v1::ERROR_REASON_SHUT_DOWN:
    case v1::ERROR_REASON_WRONG_STATE: return grpc::FAILED_PRECONDITION;
    case v1::ERROR_REASON_BAD_TOKEN: return grpc::UNAUTHENTICATED;
    case v1::ERROR_REASON_NOT_PERMITTED: return grpc::PERMISSION_DENIED;
    case v1::ERROR_REASON_RESTARTING:
    case v1::ERROR_REASON_NOT_LEADER:
    case v1::ERROR_REASON_STOPPING: return grpc::UNAVAILABLE;
    case v1::ERROR_REASON_UNKNOWN_METHOD: return grpc::UNIMPLEMENTED;
    default: return grpc::INTERNAL;
  }
}

}  // namespace poold
