#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "config/command_line.h"
#include "keeper/protocol.pb.h"

namespace poold {

inline bool is_node(const config::Settings& settings) { return !settings.join.addresses.empty(); }

// Decides what settings a server starts with, and checks them before the store is touched. Only a
// daemon's first server fails over its settings: a later one falls back to the last that worked,
// since commands are running.
class Startup {
 public:
  // `arguments` are the server's own, from its path on.
  Startup(config::CommandLine command_line, std::vector<std::string> arguments);

  // The file as it is now, or with `text` in it, checked as far as it can be without taking
  // anything. Thread-safe. Throws std::invalid_argument.
  config::Settings load_checked(const std::optional<std::string>& text = {}) const;

  // Call these in order, on the main thread. They throw std::exception with a message for the user.
  config::Settings choose_settings();
  void welcomed(const keeper::Welcome& welcome);
  // With the locks held. Opening the store may migrate it, and after that there is no way back.
  static void check_before_opening_store(const config::Settings& settings);
  // The server has started with these settings, so a later one can fall back to them.
  void remember(const config::Settings& settings);

  // The rest is thread-safe.
  void reloaded(const config::Settings& settings, bool is_all_in_force);
  std::vector<std::string> warnings() const;

  // No server of this keeper has been ready before.
  bool is_first() const { return state_dir_in_use_.empty(); }
  // Whether the server on disk is another file than the one that is running.
  bool is_server_outdated() const;
  // Runs the server now on disk with --check-config, and waits for it. Throws std::runtime_error.
  void check_next_server() const;

  // Logs the reason, tells it to the keeper, and exits in a way that costs no command.
  [[noreturn]] void fail(const std::string& reason, int status) const;

 private:
  config::Settings load_last_good(const std::string& text) const;

  const config::CommandLine command_line_;
  const std::vector<std::string> arguments_;
  const std::filesystem::path keeper_path_;       // Empty under the keeper of release 1.0.
  const std::filesystem::path state_dir_in_use_;  // Empty at a first start.
  bool is_stopping_ = false;
  std::atomic<bool> has_started_ = false;
  std::string server_warning_;

  mutable std::mutex mutex_;
  std::string settings_warning_;  // Under mutex_.
};

}  // namespace poold
