// gRPC's health and reflection services. The library's own would bring in its other threading
// models, and answer callers who have no token.

#include <google/protobuf/descriptor.pb.h>
#include <grpcpp/support/status_code_enum.h>

#include <set>

#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "grpc/reflection/v1alpha/reflection.pb.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using ServiceNames = std::set<std::string>;

constexpr auto kHealthWatchInterval = std::chrono::milliseconds(250);

HealthCheckResponse health_of(Call& call, const std::string& service) {
  HealthCheckResponse response;
  if (!service.empty() && DescriptorPool::generated_pool()->FindServiceByName(service) == nullptr) {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  } else {
    response.set_status(troubles_of(call.services).reason().empty()
                            ? HealthCheckResponse::SERVING
                            : HealthCheckResponse::NOT_SERVING);
  }
  return response;
}

Co<HealthCheckResponse> check_health(Call& call, HealthCheckRequest& request) {
  HealthCheckResponse response = health_of(call, request.service());
  if (response.status() == HealthCheckResponse::SERVICE_UNKNOWN) {
    model::refuse(v1::ERROR_REASON_NOT_FOUND, "there is no service {}", request.service());
  }
  co_return response;
}

Co<> watch_health(Call& call, HealthCheckRequest& request) {
  for (int reported = HealthCheckResponse::UNKNOWN;;) {
    HealthCheckResponse response = health_of(call, request.service());
    if (std::exchange(reported, response.status()) != response.status())
      co_await call.write(response);
    co_await call.sleep(kHealthWatchInterval);
  }
}

void add_with_imports(const FileDescriptor& wanted,
                      google::protobuf::RepeatedPtrField<std::string>& out) {
  std::vector<const FileDescriptor*> files{&wanted};
  for (std::size_t next = 0; next < files.size(); ++next) {
    const FileDescriptor& file = *files[next];
    google::protobuf::FileDescriptorProto description;
    file.CopyTo(&description);
    out.Add(description.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (std::count(files.begin(), files.end(), file.dependency(i)) == 0)
        files.push_back(file.dependency(i));
    }
  }
}

template <class Request, class Response>
Response reflect(const Request& request, const ServiceNames& services) {
  const DescriptorPool& known = *DescriptorPool::generated_pool();
  Response response;
  *response.mutable_original_request() = request;
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? known.FindFileByName(request.file_by_filename())
          : known.FindFileContainingSymbol(request.file_containing_symbol());
  if (request.has_list_services()) {
    for (const std::string& name : services)
      response.mutable_list_services_response()->add_service()->set_name(name);
  } else if (request.has_all_extension_numbers_of_type()) {
    response.mutable_all_extension_numbers_response()->set_base_type_name(
        request.all_extension_numbers_of_type());
  } else if (file != nullptr) {
    add_with_imports(*file,
                     *response.mutable_file_descriptor_response()->mutable_file_descriptor_proto());
  } else {
    response.mutable_error_response()->set_error_code(grpc::NOT_FOUND);
    response.mutable_error_response()->set_error_message("not found");
  }
  return response;
}

template <class Request, class Response>
Co<> serve_reflection(Call& call, std::shared_ptr<const ServiceNames> services) {
  for (Request request;;) {
    const bool has_request = co_await call.read(request);
    if (!has_request) co_return;
    auto response = reflect<Request, Response>(request, *services);
    co_await call.write(response);
  }
}

template <class Request, class Response>
void add_reflection(Routes& routes, const std::shared_ptr<const ServiceNames>& services) {
  routes["/" + Request::descriptor()->file()->package() +
         ".ServerReflection/ServerReflectionInfo"] = {
      v1::ROLE_VIEWER, Span::kOpenEnded,
      [services](Call& call) { return serve_reflection<Request, Response>(call, services); }};
}

}  // namespace

void add_standard_routes(Routes& routes) {
  namespace current = grpc::reflection::v1;
  namespace alpha = grpc::reflection::v1alpha;
  routes["/grpc.health.v1.Health/Check"] = {v1::ROLE_VIEWER, Span::kBrief,
                                            with_request(&check_health)};
  routes["/grpc.health.v1.Health/Watch"] = {v1::ROLE_VIEWER, Span::kOpenEnded,
                                            with_request(&watch_health)};
  const auto services = std::make_shared<ServiceNames>();
  add_reflection<current::ServerReflectionRequest, current::ServerReflectionResponse>(routes,
                                                                                      services);
  add_reflection<alpha::ServerReflectionRequest, alpha::ServerReflectionResponse>(routes, services);
  for (const auto& [path, route] : routes) services->insert(path.substr(1, path.rfind('/') - 1));
}

}  // namespace poold::rpc
