#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "rpc/auth/certificate.h"

namespace poold::rpc {

// Reads the certificate's files each second, on a thread of its own, and offers only pairs that
// work. It keeps a copy of a configured pair in the state folder, for a server that starts in the
// middle of a renewal.
class CertificateWatcher {
 public:
  // Makes the daemon's own certificate if none is configured. Throws unless there is a good pair.
  explicit CertificateWatcher(const config::Settings& settings);

  // These two are thread-safe. The second gives each pair only once.
  KeyPair latest_pair();
  std::optional<KeyPair> take_new_pair();

 private:
  void watch(const std::stop_token& stop);
  void offer(KeyPair pair);
  void complain(const std::string& fault);

  const config::Tls files_;
  const std::filesystem::path copy_;  // Empty for the daemon's own certificate.
  std::string last_fault_;            // The watching thread's.

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  // Guarded by mutex_.
  KeyPair serving_;
  bool is_taken_ = false;
  std::jthread thread_;
};

}  // namespace poold::rpc
