#include "rpc/certificate.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <spdlog/spdlog.h>

#include <array>
#include <asio/ip/address.hpp>
#include <asio/ip/host_name.hpp>
#include <set>

#include "common/locations.h"
#include "common/posix.h"
#include "config/address.h"

namespace poold::rpc {
namespace {

namespace fs = std::filesystem;

template <class Object, auto kFree>
using Owned = std::unique_ptr<Object, std::integral_constant<decltype(kFree), kFree>>;
using Certificate = Owned<X509, &X509_free>;
using Key = Owned<EVP_PKEY, &EVP_PKEY_free>;
using Bio = Owned<BIO, &BIO_free>;

constexpr long kDay = 24L * 60 * 60;
constexpr long kValidDays = 3650;

template <class Object>
Object read_pem(const fs::path& file, std::string_view setting, auto read) {
  std::string text;
  try {
    text = read_file(file);
  } catch (const std::system_error& error) {
    throw std::invalid_argument(fmt::format("{}: {}", setting, error.what()));
  }
  const Bio source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Object object(read(
      source.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr));
  if (object) return object;
  throw std::invalid_argument(
      fmt::format("{}: {} does not hold one as unencrypted PEM", setting, file.string()));
}

Certificate read_pair(const config::Tls& tls) {
  auto certificate = read_pem<Certificate>(tls.cert, "tls.cert", &PEM_read_bio_X509);
  const auto key = read_pem<Key>(tls.key, "tls.key", &PEM_read_bio_PrivateKey);
  if (X509_check_private_key(certificate.get(), key.get()) == 1) return certificate;
  throw std::invalid_argument(
      fmt::format("tls.key: {} is not the key of {}", tls.key.string(), tls.cert.string()));
}

bool is_ip_address(const std::string& name) {
  asio::error_code invalid;
  asio::ip::make_address(name, invalid);
  return !invalid;
}

bool is_still_good(const config::Tls& tls) {
  if (!fs::exists(tls.cert)) return false;
  const Certificate certificate = read_pair(tls);
  const auto is_named = [&](const std::string& name) {
    return 1 == (is_ip_address(name)
                     ? X509_check_ip_asc(certificate.get(), name.c_str(), 0)
                     : X509_check_host(certificate.get(), name.c_str(), 0, 0, nullptr));
  };
  return X509_cmp_current_time(X509_get0_notAfter(certificate.get())) > 0 &&
         std::all_of(tls.names.begin(), tls.names.end(), is_named);
}

std::set<std::string> names_of_this_machine(const config::Settings& settings) {
  std::set<std::string> names{"localhost", "127.0.0.1", "::1", asio::ip::host_name()};
  names.insert(settings.tls.names.begin(), settings.tls.names.end());
  for (const std::string& address : settings.listen) {
    if (!socket_path_of(address)) names.insert(config::parse_tcp_address(address).host);
  }
  ifaddrs* interfaces = nullptr;
  check(getifaddrs(&interfaces), "cannot list the network interfaces");
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> host{};
    if (entry->ifa_addr != nullptr &&
        getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      names.insert(host.data());
    }
  }
  freeifaddrs(interfaces);
  std::erase_if(names, [](const std::string& name) {
    return name == "0.0.0.0" || name == "::" || name.find('%') != std::string::npos;
  });
  return names;
}

void require(bool succeeded) {
  if (succeeded) return;
  const char* why = ERR_reason_error_string(ERR_peek_last_error());
  throw std::runtime_error(
      fmt::format("cannot make a certificate: {}", why != nullptr ? why : "unknown error"));
}

void add_extension(X509* certificate, int kind, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION, &X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
  require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

// The file appears whole or not at all.
void write_pem(const fs::path& file, const std::function<int(BIO*)>& write) {
  const fs::path draft = file.string() + ".new";
  const Fd fd = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  require(write(Bio(BIO_new_fd(fd.get(), BIO_NOCLOSE)).get()) == 1);
  check(fsync(fd.get()), "cannot write " + draft.string());
  fs::rename(draft, file);
}

void make_self_signed(const config::Tls& tls, const std::set<std::string>& names) {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate certificate(X509_new());
  require(key && certificate);
  X509* made = certificate.get();
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_int64(X509_get_serialNumber(made), std::time(nullptr));
  X509_gmtime_adj(X509_getm_notBefore(made), -kDay);  // For clients whose clock is behind.
  X509_gmtime_adj(X509_getm_notAfter(made), kValidDays * kDay);
  X509_set_pubkey(made, key.get());
  const std::string title = ("poold on " + asio::ip::host_name()).substr(0, ub_common_name);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(title.c_str()), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(made));

  std::vector<std::string> entries;
  entries.reserve(names.size());
  for (const std::string& name : names)
    entries.push_back((is_ip_address(name) ? "IP:" : "DNS:") + name);
  add_extension(made, NID_subject_alt_name, fmt::format("{}", fmt::join(entries, ",")));
  add_extension(made, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(made, NID_ext_key_usage, "serverAuth");
  require(X509_sign(made, key.get(), EVP_sha256()) > 0);

  make_private_folders(tls.cert.parent_path());
  fs::remove(tls.cert);
  write_pem(tls.key, [&](BIO* file) {
    return PEM_write_bio_PrivateKey(file, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  write_pem(tls.cert, [&](BIO* file) { return PEM_write_bio_X509(file, made); });
  fs::permissions(tls.cert, fs::perms(0644));
}

}  // namespace

void check_certificate(const config::Tls& tls) {
  if (!tls.cert.empty()) read_pair(tls);
}

config::Tls provide_certificate(const config::Settings& settings) {
  if (!settings.tls.cert.empty()) return settings.tls;
  config::Tls own{settings.state_dir / "tls/server.crt", settings.state_dir / "tls/server.key",
                  settings.tls.names};
  if (is_still_good(own)) return own;
  const std::set<std::string> names = names_of_this_machine(settings);
  make_self_signed(own, names);
  spdlog::info("made the certificate {} for {}; give clients a copy", own.cert.string(),
               fmt::join(names, ", "));
  return own;
}

}  // namespace poold::rpc
