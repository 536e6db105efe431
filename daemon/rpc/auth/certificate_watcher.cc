#include "rpc/auth/certificate_watcher.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include "common/posix.h"

namespace poold::rpc {
namespace {

constexpr auto kCertificateCheckInterval = std::chrono::seconds(1);

}  // namespace

CertificateWatcher::CertificateWatcher(const config::Settings& settings)
    : files_(provide_certificate(settings)),
      copy_(settings.tls.cert.empty() ? "" : settings.state_dir / "tls/last-good.pem") {
  try {
    KeyPair pair = read_key_pair(files_);
    check_key_pair(pair, files_);
    offer(std::move(pair));
  } catch (const std::invalid_argument& error) {
    if (!std::filesystem::exists(copy_)) throw;
    const config::Tls saved{copy_, copy_};
    serving_ = read_key_pair(saved);
    check_key_pair(serving_, saved);
    complain(error.what());
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

KeyPair CertificateWatcher::latest_pair() {
  const std::lock_guard lock(mutex_);
  return serving_;
}

std::optional<KeyPair> CertificateWatcher::take_new_pair() {
  const std::lock_guard lock(mutex_);
  return std::exchange(is_taken_, true) ? std::nullopt : std::optional(serving_);
}

void CertificateWatcher::watch(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "certificate");
  for (;;) {
    if (std::unique_lock lock(mutex_); stopped_.wait_for(lock, stop, kCertificateCheckInterval,
                                                         [&] { return stop.stop_requested(); })) {
      return;
    }
    try {
      if (KeyPair pair = read_key_pair(files_); pair != latest_pair()) {
        check_key_pair(pair, files_);
        offer(std::move(pair));
        spdlog::info("serving the renewed certificate {}", files_.cert.string());
      }
      last_fault_.clear();
    } catch (const std::exception& error) {
      complain(error.what());
    }
  }
}

void CertificateWatcher::offer(KeyPair pair) {
  try {
    const std::string both = pair.chain + "\n" + pair.key;
    if (!copy_.empty() && try_read_file(copy_) != both) replace_file(copy_, both);
  } catch (const std::system_error& error) {
    spdlog::warn("cannot keep a copy of the certificate: {}", error.what());
  }
  const std::lock_guard lock(mutex_);
  serving_ = std::move(pair);
  is_taken_ = false;
}

void CertificateWatcher::complain(const std::string& fault) {
  if (std::exchange(last_fault_, fault) != fault)
    spdlog::warn("still serving the previous certificate: {}", fault);
}

}  // namespace poold::rpc
