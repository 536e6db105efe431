#include "rpc/auth/certificate.h"

#include <fcntl.h>
#include <idn2.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <asio/ip/address.hpp>
#include <asio/ip/host_name.hpp>
#include <set>

#include "api/values.h"
#include "common/locations.h"
#include "common/posix.h"
#include "common/text.h"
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
constexpr const char* kNoEndOfValidity = "99991231235959Z";  // RFC 5280, 4.1.2.5.

const char* openssl_reason() {
  const char* why = ERR_reason_error_string(ERR_peek_last_error());
  return why != nullptr ? why : "unknown error";
}

Bio reader_of(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

int no_password(char*, int, int, void*) { return -1; }

Certificate next_certificate(const Bio& source) {
  return Certificate(PEM_read_bio_X509(source.get(), nullptr, &no_password, nullptr));
}

bool is_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x80; });
}

// As clients look for it: an international name in Punycode. Nothing if it cannot be a host's name.
std::optional<std::string> certificate_form_of(const std::string& name) {
  const auto is_out_of_place = [](unsigned char c) { return c < ' ' || c == ','; };
  if (name.empty() || std::any_of(name.begin(), name.end(), is_out_of_place)) return std::nullopt;
  if (is_ascii(name)) return name;
  char* converted = nullptr;
  if (idn2_to_ascii_8z(name.c_str(), &converted, IDN2_NONTRANSITIONAL) != IDN2_OK)
    return std::nullopt;
  return Owned<char, &idn2_free>(converted).get();
}

// Go refuses to load a certificate that has others.
bool has_only_ascii_names(const X509* certificate) {
  const Owned<GENERAL_NAMES, &GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DNS &&
        !is_ascii(reinterpret_cast<const char*>(ASN1_STRING_get0_data(name->d.dNSName)))) {
      return false;
    }
  }
  return true;
}

bool is_ip_address(const std::string& name) {
  asio::error_code invalid;
  asio::ip::make_address(name, invalid);
  return !invalid;
}

bool is_good_for(const KeyPair& pair, const std::vector<std::string>& names) {
  const Certificate certificate = next_certificate(reader_of(pair.chain));
  const auto is_named = [&](const std::string& given) {
    const std::string name = certificate_form_of(given).value_or(given);
    return 1 == (is_ip_address(name)
                     ? X509_check_ip_asc(certificate.get(), name.c_str(), 0)
                     : X509_check_host(certificate.get(), name.c_str(), 0, 0, nullptr));
  };
  return X509_cmp_current_time(X509_get0_notAfter(certificate.get())) > 0 &&
         has_only_ascii_names(certificate.get()) &&
         std::all_of(names.begin(), names.end(), is_named);
}

bool is_still_good(const config::Tls& tls) {
  if (!fs::exists(tls.cert)) return false;
  const KeyPair pair = read_key_pair(tls);
  check_key_pair(pair, tls);
  return is_good_for(pair, tls.names);
}

// Those by which a server of a shared store is known to be dialled.
std::vector<std::string> announced_names(const config::Settings& settings) {
  std::vector<std::string> names = settings.tls.names;
  if (const std::string& address = settings.store.advertise; !address.empty()) {
    names.push_back(config::parse_tcp_address(address).host);
  }
  return names;
}

std::set<std::string> names_of_this_machine(const config::Settings& settings) {
  std::set<std::string> names{"localhost", "127.0.0.1", "::1", asio::ip::host_name()};
  for (const std::string& name : announced_names(settings)) names.insert(name);
  for (const std::string& address : settings.listen) {
    if (!socket_path_of(address)) names.insert(config::parse_tcp_address(address).host);
  }
  if (!settings.http_listen.empty())
    names.insert(config::parse_tcp_address(settings.http_listen).host);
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
    return config::is_wildcard(name) || name.find('%') != std::string::npos;
  });
  std::set<std::string> usable;
  for (const std::string& name : names) {
    if (const auto form = certificate_form_of(name)) usable.insert(*form);
  }
  return usable;
}

void require(bool succeeded) {
  if (!succeeded)
    throw std::runtime_error(fmt::format("cannot make a certificate: {}", openssl_reason()));
}

std::string to_pem(const std::function<int(BIO*)>& write) {
  const Bio memory(BIO_new(BIO_s_mem()));
  require(write(memory.get()) == 1);
  char* data = nullptr;
  const std::size_t size = BIO_get_mem_data(memory.get(), &data);
  return {data, size};
}

using Extensions = std::vector<std::pair<int, std::string>>;

enum class Expiry { kInTenYears, kNever };

// It is self-signed unless there is an authority.
KeyPair make_key_pair(const std::string& title, const Extensions& extensions, Expiry expiry,
                      const KeyPair* authority) {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate certificate(X509_new());
  require(key && certificate);
  X509* made = certificate.get();
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_int64(X509_get_serialNumber(made), wall_clock_now());
  X509_gmtime_adj(X509_getm_notBefore(made), -kDay);  // For clients whose clock is behind.
  if (expiry == Expiry::kNever) {
    require(ASN1_TIME_set_string_X509(X509_getm_notAfter(made), kNoEndOfValidity) == 1);
  } else {
    X509_gmtime_adj(X509_getm_notAfter(made), kValidDays * kDay);
  }
  X509_set_pubkey(made, key.get());
  const std::string name = title.substr(0, ub_common_name);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);

  Certificate its_issuer;
  Key its_key;
  if (authority != nullptr) {
    its_issuer = next_certificate(reader_of(authority->chain));
    its_key.reset(
        PEM_read_bio_PrivateKey(reader_of(authority->key).get(), nullptr, &no_password, nullptr));
    require(its_issuer && its_key);
  }
  X509* issuer = its_issuer ? its_issuer.get() : made;
  X509_set_issuer_name(made, X509_get_subject_name(issuer));
  for (const auto& [kind, value] : extensions) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
    const Owned<X509_EXTENSION, &X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    require(extension && X509_add_ext(made, extension.get(), -1) == 1);
  }
  require(X509_sign(made, its_key ? its_key.get() : key.get(), EVP_sha256()) > 0);
  return {to_pem([&](BIO* file) { return PEM_write_bio_X509(file, made); }), to_pem([&](BIO* file) {
            return PEM_write_bio_PrivateKey(file, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

void write_certificate(const fs::path& file, const std::string& pem) {
  replace_file(file, pem);
  fs::permissions(file, fs::perms(0644));
}

void make_server_pair(const config::Tls& tls, const std::set<std::string>& names,
                      const KeyPair* authority) {
  std::vector<std::string> entries;
  entries.reserve(names.size());
  for (const std::string& name : names)
    entries.push_back((is_ip_address(name) ? "IP:" : "DNS:") + name);
  Extensions extensions{{NID_subject_alt_name, fmt::format("{}", fmt::join(entries, ","))},
                        {NID_basic_constraints, "critical,CA:FALSE"},
                        {NID_ext_key_usage, "serverAuth"}};
  if (authority != nullptr) extensions.emplace_back(NID_authority_key_identifier, "keyid");
  const KeyPair pair = make_key_pair("poold on " + asio::ip::host_name(), extensions,
                                     Expiry::kInTenYears, authority);
  fs::remove(tls.cert);
  replace_file(tls.key, pair.key);
  write_certificate(tls.cert, pair.chain);
}

config::Tls issued_files(const config::Settings& settings) {
  return {settings.state_dir / "tls/issued.crt", settings.state_dir / "tls/issued.key"};
}

}  // namespace

KeyPair read_key_pair(const config::Tls& files) {
  const auto read = [](const fs::path& file, std::string_view setting) {
    try {
      return read_file(file);
    } catch (const std::system_error& error) {
      throw std::invalid_argument(fmt::format("{}: {}", setting, error.what()));
    }
  };
  return {read(files.cert, "tls.cert"), read(files.key, "tls.key")};
}

void check_key_pair(const KeyPair& pair, const config::Tls& files) {
  const auto demand = [&](bool holds, std::string_view setting, std::string_view fault) {
    const fs::path& file = setting == "tls.key" ? files.key : files.cert;
    if (!holds)
      throw std::invalid_argument(fmt::format("{}: {} {}", setting, file.string(), fault));
  };
  const auto demand_accepted = [&](long result) {
    demand(result == 1, "tls.cert", fmt::format("is refused by OpenSSL: {}", openssl_reason()));
  };
  ERR_clear_error();
  const Bio chain = reader_of(pair.chain);
  const Certificate leaf = next_certificate(chain);
  demand(leaf != nullptr, "tls.cert", "does not hold one as unencrypted PEM");
  const Key key(PEM_read_bio_PrivateKey(reader_of(pair.key).get(), nullptr, &no_password, nullptr));
  demand(key != nullptr, "tls.key", "does not hold one as unencrypted PEM");
  demand(X509_check_private_key(leaf.get(), key.get()) == 1, "tls.key",
         "is not the key of " + files.cert.string());

  // A context applies the machine's security level, as gRPC's will.
  const Owned<SSL_CTX, &SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  demand_accepted(context ? SSL_CTX_use_certificate(context.get(), leaf.get()) : 0);
  while (const Certificate issuer = next_certificate(chain))
    demand_accepted(SSL_CTX_add1_chain_cert(context.get(), issuer.get()));
  demand(ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE, "tls.cert",
         "ends in an incomplete certificate");
  ERR_clear_error();
}

void check_certificate(const config::Tls& tls) {
  if (!tls.cert.empty()) return check_key_pair(read_key_pair(tls), tls);
  for (const std::string& name : tls.names) {
    if (!certificate_form_of(name))
      throw std::invalid_argument("tls.names: '" + printable(name) + "' is not a host's name");
  }
}

void replace_file(const fs::path& file, std::string_view content) {
  make_private_folders(file.parent_path());
  const fs::path draft = file.string() + ".new";
  const Fd fd = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(fd.get(), content, "cannot write " + draft.string());
  check(fsync(fd.get()), "cannot write " + draft.string());
  fs::rename(draft, file);
}

config::Tls provide_certificate(const config::Settings& settings) {
  if (!settings.tls.cert.empty()) return settings.tls;
  if (config::shares_store(settings)) return issued_files(settings);
  config::Tls own{certificate_for_clients(settings), settings.state_dir / "tls/server.key",
                  settings.tls.names};
  if (is_still_good(own)) return own;
  const std::set<std::string> names = names_of_this_machine(settings);
  make_server_pair(own, names, /*authority=*/nullptr);
  spdlog::info("made the certificate {} for {}; give clients a copy", own.cert.string(),
               fmt::join(names, ", "));
  return own;
}

KeyPair make_authority() {
  return make_key_pair("poold servers",
                       {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                        {NID_key_usage, "critical,keyCertSign"},
                        {NID_subject_key_identifier, "hash"}},
                       Expiry::kNever, /*authority=*/nullptr);
}

void issue_certificate(const config::Settings& settings, const KeyPair& authority,
                       const KeyPair& imported) {
  if (!settings.tls.cert.empty()) return;
  const std::set<std::string> names = names_of_this_machine(settings);
  config::Tls issued = issued_files(settings);
  issued.names.assign(names.begin(), names.end());
  const fs::path for_clients = certificate_for_clients(settings);
  const std::string trusted = authority.chain + imported.chain;
  if (!imported.chain.empty() && is_good_for(imported, announced_names(settings))) {
    fs::remove(issued.cert);
    replace_file(issued.key, imported.key);
    write_certificate(issued.cert, imported.chain);
    return write_certificate(for_clients, trusted);
  }
  if (try_read_file(for_clients) == trusted && is_still_good(issued)) return;
  make_server_pair(issued, names, &authority);
  write_certificate(for_clients, trusted);
  spdlog::info("made a certificate for {}; give clients a copy of {}, which is every server's",
               fmt::join(names, ", "), for_clients.string());
}

fs::path certificate_for_clients(const config::Settings& settings) {
  return settings.state_dir / "tls/server.crt";
}

}  // namespace poold::rpc
