#include "client/features.h"

#include <absl/strings/str_cat.h>

#include "poold/v1/task_service.grpc.pb.h"

namespace poold::client {
namespace {

// Null if release 1.0 knows them all. The umask is left out, as poolctl sends it unasked.
const char* newer_feature_of(const v1::TaskSpec& spec) {
  const v1::Command& command = spec.command();
  if (!spec.resources().empty()) return "resources";
  if (!spec.key().empty()) return "keys";
  if (!spec.unique().empty()) return "unique tasks";
  if (!spec.require().empty()) return "required labels";
  if (!spec.name().empty()) return "names";
  if (spec.hold()) return "holds";
  if (spec.has_not_before()) return "a time to start";
  if (!spec.no_retry_on().empty()) return "no_retry_on";
  if (!spec.after_end().empty()) return "after_end";
  if (!command.put().empty() || !command.get().empty()) return "carrying files";
  if (command.bash()) return "bash";
  if (command.has_linger()) return "linger";
  return nullptr;
}

[[noreturn]] void refuse_as_too_old(const std::string& feature) {
  v1::Error refusal;
  refusal.set_reason(v1::ERROR_REASON_UNKNOWN_METHOD);
  refusal.set_message(absl::StrCat("this daemon is too old for ", feature));
  throw Error(refusal);
}

// GroupTasks came in the same release as all these features. It refuses an empty request at once.
void require_newer_daemon(Connection& connection, const std::string& feature) {
  if (connection.is_known_to_be_newer) return;
  v1::GroupTasksResponse response;
  try {
    connection.with_retries([&](Connection::Try& attempt) {
      return v1::TaskService::Stub(attempt.channel).GroupTasks(&attempt.context, {}, &response);
    });
  } catch (const Error& error) {
    if (error.code() == grpc::UNIMPLEMENTED) refuse_as_too_old(feature);
    if (error.code() != grpc::INVALID_ARGUMENT) throw;
  }
  connection.is_known_to_be_newer = true;
}

// `last_known` is the highest number that release 1.0 has for a field of the message.
void require_known_fields(Connection& connection, const google::protobuf::Message& message,
                          int last_known, const char* noun) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;  // In order of number.
  message.GetReflection()->ListFields(message, &fields);
  if (fields.empty() || fields.back()->number() <= last_known) return;
  require_newer_daemon(connection, noun + fields.back()->name());
}

}  // namespace

void require_support(Connection& connection, const v1::TaskSpec& spec) {
  if (const char* feature = newer_feature_of(spec)) require_newer_daemon(connection, feature);
}

void require_support(Connection& connection, const v1::TaskEdit& edit) {
  if (edit.ByteSizeLong() > 0) require_newer_daemon(connection, "edits");
}

void require_support(Connection& connection, const v1::PoolConfig& config) {
  require_known_fields(connection, config, v1::PoolConfig::kEnvFieldNumber, "the setting ");
}

void require_support(Connection& connection, const v1::TaskFilter& filter) {
  require_known_fields(connection, filter, v1::TaskFilter::kLabelsFieldNumber, "the filter ");
}

void require_support(Connection& connection, const v1::ListTasksRequest& request) {
  require_support(connection, request.filter());
  if (request.queue_order()) require_newer_daemon(connection, "the queue's order");
}

}  // namespace poold::client
