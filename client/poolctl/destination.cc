#include "poolctl/destination.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "common/locations.h"
#include "common/posix.h"
#include "common/text.h"
#include "poolctl/arguments.h"
#include "poolctl/task_options.h"

namespace poold::ctl {
namespace {

// Far above any real token, or bundle of certificates.
constexpr std::size_t kLargestCredential = 1 << 20;

void check_address(const std::string& address) {
  if (socket_path_of(address)) return;
  for (const absl::string_view one : absl::StrSplit(address, ',')) {
    if (!absl::StrContains(one, ':') || absl::StrContains(one, '/'))
      throw std::invalid_argument("write unix:PATH or HOST:PORT, or HOST:PORT,HOST:PORT...");
  }
}

std::string read_credential(const std::string& file) {
  const std::string text =
      read_all(open_input(file).get(), "cannot read " + file, kLargestCredential);
  if (text.size() > kLargestCredential) throw std::invalid_argument(file + " is above 1MiB");
  return std::string(absl::StripPrefix(text, "\xef\xbb\xbf"));
}

}  // namespace

void Destination::declare(Syntax& syntax) {
  syntax.option("--addr", "unix:PATH|HOST:PORT,...", "The daemon (or POOLD_ADDR)",
                [this](const std::string& address) {
                  check_address(address);
                  address_ = address;
                });
  syntax.option("--ca-cert", "FILE", "The certificate to trust over TCP (or POOLD_CA_CERT)",
                [this](const std::string& file) { ca_cert_ = file; });
  syntax.option("--token-file", "FILE", "Holds the token to act under (over TCP, or POOLD_TOKEN)",
                [this](const std::string& file) {
                  token_ = std::string(absl::StripAsciiWhitespace(read_credential(file)));
                  // On a socket, no token would mean every permission.
                  if (token_->empty()) throw std::invalid_argument(file + " is empty");
                });
  syntax.option("--context", "NAME", "Use these three as they were saved (or POOLD_CONTEXT)",
                [this](const std::string& name) { context_ = name; });
}

client::Options Destination::resolve() const {
  client::Options options = client::Options::from_environment();
  if (context_ || (!address_ && environment_or("POOLD_ADDR").empty())) apply_context(options);
  if (address_) options.address = *address_;
  if (ca_cert_) {
    options.ca_cert = *ca_cert_;
    options.ca_cert_pem.clear();
  }
  if (token_) {
    options.token = *token_;
    options.use_token_on_socket = true;
  }
  return options;
}

void Destination::apply_context(client::Options& options) const {
  std::string name = context_.value_or(environment_or("POOLD_CONTEXT"));
  const Contexts contexts = name == kLocalContext ? Contexts() : Contexts::load();
  if (name.empty() && !context_) name = contexts.current;
  if (name == kLocalContext) {
    if (context_) options.address = client::Options::local_address();
    return;
  }
  const Context& context = contexts.at(name);
  // Its token is for its own address alone.
  if (address_ && *address_ != context.address) return;
  options.address = context.address;
  if (context_ || options.ca_cert.empty()) options.ca_cert_pem = context.certificate;
  // POOLD_TOKEN means nothing on a socket.
  const bool is_socket = socket_path_of(context.address).has_value();
  if (!context.token.empty() && (context_ || is_socket || options.token.empty())) {
    options.token = context.token;
    options.use_token_on_socket = true;
  }
}

Context Destination::as_context() const {
  if (!address_) throw std::invalid_argument("give the daemon's address with --addr");
  Context context{.address = *address_, .token = token_.value_or("")};
  if (const auto socket = socket_path_of(*address_))
    context.address = "unix:" + std::filesystem::absolute(*socket).string();
  utf8(context.address, "the address");
  if (!std::ranges::all_of(context.token, &absl::ascii_isgraph))
    throw std::invalid_argument("the token has characters that no token has");
  if (ca_cert_) {
    context.certificate = read_credential(*ca_cert_);
    if (!is_utf8(context.certificate) ||
        !absl::StrContains(context.certificate, "BEGIN CERTIFICATE"))
      throw std::invalid_argument(*ca_cert_ + " is not a certificate in PEM");
  }
  return context;
}

}  // namespace poold::ctl
