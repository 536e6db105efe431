#include "rpc/http/console_files.h"

#include <fmt/format.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "console/files.h"

namespace poold::rpc {
namespace {

constexpr const char* kContentSecurityPolicy =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'";

std::string gunzip(std::string_view gzipped) {
  google::protobuf::io::ArrayInputStream source(gzipped.data(), static_cast<int>(gzipped.size()));
  google::protobuf::io::GzipInputStream plain(&source);
  std::string text;
  const void* data = nullptr;
  for (int size = 0; plain.Next(&data, &size);) text.append(static_cast<const char*>(data), size);
  return text;
}

}  // namespace

std::optional<net::HttpResponse> console_file_for(const net::HttpRequest& request) {
  const std::span<const console::File> files = console::files();
  const auto file = std::ranges::find(files, request.path, &console::File::path);
  if (file == files.end()) return std::nullopt;

  const std::string tag = fmt::format(R"(W/"{:x}")", std::hash<std::string_view>()(file->gzipped));
  net::HttpResponse response{.content_type = std::string(file->content_type),
                             .headers = {{"Cache-Control", "no-cache"},
                                         {"Content-Security-Policy", kContentSecurityPolicy},
                                         {"Cross-Origin-Opener-Policy", "same-origin"},
                                         {"Cross-Origin-Resource-Policy", "same-origin"},
                                         {"ETag", tag},
                                         {"Vary", "Accept-Encoding"}}};
  if (request.header("accept-encoding").find("gzip") == std::string_view::npos) {
    response.body = gunzip(file->gzipped);
  } else {
    response.body = file->gzipped;
    response.headers["Content-Encoding"] = "gzip";
  }
  // The library then sends the body's length, but not the body.
  if (request.header("if-none-match") == tag) response.status = 304;
  return response;
}

}  // namespace poold::rpc
